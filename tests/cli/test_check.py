"""cldeform check, its worker processes, and the cases that it shares with bench."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

PLAIN = "n=2 c=16 in=9x11 pad=1"
# The reference needs minutes for the first row.
SLOW_THEN_QUICK = "name,n,c,k,h,w,kernel\nslow,8,512,512,64,64,3\nquick,1,512,512,3,3,3\n"


def counts(text, path):
    """Passed, partial, failed and skipped."""
    return [int(n) for n in re.search(rf" {path}((?: +\d+){{4}})", text)[1].split()]


def test_two_processes_share_the_cases(cli):
    options = ("check", "--quick", "--op=max-pool", "--dtype=f32", "--path=portable")
    text = cli(*options, "--jobs=2").stdout
    assert counts(text, "portable")[0] > 20
    assert text == cli(*options, "--jobs=0").stdout


def test_replays_a_case(cli):
    text = cli("check", "--path=neutral", "--case", f"{PLAIN} seed=5").stdout
    assert counts(text, "neutral") == [1, 0, 0, 0]
    assert "All 1 checks that ran have passed" in text


def test_a_failure_prints_a_command_that_replays_it(cli):
    options = ("--scratch-limit=9", "--as=gpu", "--path=gather")
    process = cli("check", *options, "--case", PLAIN, status=1)
    replay = f"check --scratch-limit 9 --as gpu --path gather --case 'op=deform-conv {PLAIN}'"
    assert replay in process.stdout
    assert "scratch" in process.stdout
    assert counts(process.stdout, "gather") == [0, 0, 1, 0]


def test_fails_if_nothing_ran(cli):
    process = cli("check", "--path=direct", "--case", "c=16 in=9x11", status=1)
    assert counts(process.stdout, "direct") == [0, 0, 0, 1]
    assert "nothing was checked" in process.stderr


def test_without_clblast_its_path_is_skipped_and_the_rest_run(cli, tmp_path):
    (tmp_path / "libclblast.so.1").touch()
    text = cli("check", "--case", PLAIN, env={"LD_LIBRARY_PATH": str(tmp_path)}).stdout
    assert counts(text, "portable") == [0, 0, 0, 1]
    assert "skipped: libclblast.so.1 did not load; install CLBlast" in text
    assert counts(text, "gather") == [1, 0, 0, 0]


def test_a_path_that_declines_one_direction_has_not_passed(cli):
    """The fused scatter is never deterministic, which concerns only the backward."""
    case = f"{PLAIN} dtype=f16 layout=nhwc deterministic=1"
    text = cli("check", "--as=sm90", "--path=scatter", "--case", case).stdout
    assert counts(text, "scatter") == [0, 1, 0, 0]
    assert re.search(r"of the tolerance, on \w+", text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--as=gpu,abacus",), '"abacus" is no profile'),
        (("--backend=metal",), '--backend is "metal"'),
        (("--path=shortcut",), '--path is "shortcut"'),
        (("--quick", "--layout=nhwc"), "need --layers or --case"),
        (("--quick", "--case=in=5"), "exclude --random and --quick"),
        (("--case=in=5 stride=0",), 'stride is "0"'),
        (("--case=op=deform-attn levels=2x2,3x3 points=1,2,3",), "each of the 2 levels"),
    ],
)
def test_mistakes_are_named(cli, arguments, message):
    assert message in cli.failure("check", *arguments, status=2)


def test_a_worker_says_why_it_has_no_device(cli):
    assert "abacus" in cli.failure("check", "--quick", "--device=abacus")


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("conv", "cpu-edvr"),
        ("pool", "resnet-stem"),
        ("dcn", "flash-internimage-56"),
        ("attention", "rt-detr-decoder"),
    ],
)
def test_a_benchmark_row_can_be_checked(cli, layer_folder, file, name):
    rows = (f"--layers={layer_folder / file}.csv", f"--name={name}", "--batch-scale=0.01")
    text = cli("check", *rows, "--layout=nhwc", "--path=neutral").stdout
    assert counts(text, "neutral") == [1, 0, 0, 0]


def test_a_row_and_its_case_are_one_problem(cli):
    (cli.folder / "layers.csv").write_text("n,c,h,w,kernel,padding\n2,8,6,8,2,1\n")
    options = ("bench", "--path=portable", "--time=1", "--json")
    (row,) = json.loads(cli(*options, "--layers=layers.csv").stdout)
    (case,) = json.loads(cli(*options, "--case", row["case"]).stdout)
    assert case["layer"] == {**row["layer"], "name": "case"}
    assert case["backward_bytes"] == row["backward_bytes"]


@pytest.mark.parametrize(
    "variant", ["layout=strided shift=1 offsets=extreme", "layout=broadcast squeeze=3 offsets=pile"]
)
def test_any_case_can_be_timed(cli, variant):
    text = cli("bench", "--case", f"{PLAIN} {variant}", "--time=1", "--json").stdout
    assert json.loads(text)[0]["backward_ms"] > 0


def test_a_missing_figure_is_null_in_json(cli):
    case = "op=max-pool n=2 c=8 in=6x8 indices=none"
    text = cli("bench", "--case", case, "--path=portable", "--time=1", "--json").stdout
    (row,) = json.loads(text, parse_constant=pytest.fail)
    assert row["backward_path"] is row["backward_ms"] is row["backward_copy_share"] is None


def test_both_spellings_describe_the_same_layer(cli):
    def layer(case):
        return json.loads(cli("bench", "--list", "--case", case).stdout)

    assert layer("op=dcn c=8 in=5x7 pad=1 packed=1 scale-percent=50") == layer(
        "OP=DCN c=8 h=5 w=7 padding=1 version=4 offset_scale=0.5"
    )
    assert layer("op=deform-attn c=64 groups=8 levels=4x5,2x3") == layer(
        "op=deform-attn head-width=8 heads=8 levels=4x5+2x3"
    )


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def parent_of(entry):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return int((entry / "stat").read_text().rpartition(") ")[2].split()[1])
    return None


@contextlib.contextmanager
def at_work(cli, *arguments):
    """Yields the command and its workers, once one of them has begun its first task."""
    (cli.folder / "layers.csv").write_text(SLOW_THEN_QUICK)
    command = [*cli.program, *arguments, "--layers=layers.csv", "--path=neutral", "--trace"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=cli.folder, env=cli.environment, **pipes) as process:
        try:
            assert process.stderr.readline()
            entries = Path("/proc").glob("[0-9]*")
            yield process, [int(e.name) for e in entries if parent_of(e) == process.pid]
        finally:
            process.kill()


def test_a_crash_names_its_case_and_spares_the_others(cli):
    (cli.folder / "it's tuned").write_text("cldeform-tuning 1\n")
    options = ["--tuning", "it's tuned", "--scratch-limit", "900M"]
    with at_work(cli, "check", "--jobs=1", *options) as (process, (worker,)):
        os.kill(worker, signal.SIGKILL)
        text = process.communicate(timeout=600)[0]
    assert process.returncode == 1
    assert re.search(r"FAILED: .* --case '.* n=8 c=512 .*'\n  a worker process died: Killed", text)
    assert shlex.split(re.search("FAILED: cldeform check (.*) --path", text)[1]) == options
    assert counts(text, "neutral") == [1, 0, 1, 0]


@pytest.mark.parametrize("command", ["check", "bench"])
def test_workers_end_with_the_command(cli, command):
    with at_work(cli, command, "--jobs=2") as (process, workers):
        process.terminate()
        assert workers
        deadline = time.monotonic() + 20
        while any(map(is_running, workers)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
