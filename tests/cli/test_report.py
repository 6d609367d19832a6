"""The report: what it holds, and what it must not."""

import getpass
import random
import re
import socket

import pytest

CASE = "op=deform-conv dtype=f16 c=16 in=5x6 pad=1 layout=nhwc grads=w"
NAMES = [getpass.getuser(), socket.gethostname()]


def report(cli, tmp_path, *options, **keywords):
    said = cli("report", "--out", "report.txt", "--jobs", 1, *options, **keywords).stdout
    assert [path.name for path in tmp_path.glob("report*")] == ["report.txt"]
    return said, (tmp_path / "report.txt").read_text("ascii")


def assert_anonymous(text, *secrets):
    for secret in [*NAMES, *secrets]:
        assert not re.search(rf"(?i)(?<![a-z0-9]){re.escape(secret)}(?![a-z0-9])", text), text


def test_it_checks_and_times_each_engine(cli, tmp_path):
    said, text = report(cli, tmp_path, "--as", "gfx1201", "--case", CASE)
    assert "0 of its parts failed" in said, text
    _, devices, checks, plain, matrix = re.split(r"==== .* ====", text)
    assert re.search(r"platform .*, driver \S", devices)
    assert "Disk cache: [path]\n" in devices
    assert re.search(r"tensor +1 +0 +0 .* on wmma-gfx12", checks)
    assert re.search(r"GB/s\n[\s\S]* gather plain +\d+\.\d+", plain)
    assert re.search(r"tensor wmma-gfx12 +\d+\.\d+", matrix)
    assert_anonymous(text, tmp_path.name)


def test_a_drivers_own_messages_are_kept_without_their_paths(cli, tmp_path):
    """PoCL passes this to its compiler, which fails and quotes it."""
    flags = {"POCL_EXTRA_BUILD_FLAGS": "-DDTYPE=+/srv/walnut/x.h", "CLDEFORM_CACHE_DIR": ""}
    said, text = report(cli, tmp_path, "--case", CASE, env=flags)
    assert "2 of its parts failed" in said
    assert re.search(r"deform_conv/\S+\.cl did not compile", text)
    assert "error" in text
    assert_anonymous(text, "walnut")


def test_no_name_or_path_survives_in_a_message(cli, tmp_path):
    """The library quotes a device's name that it cannot find, so that stands for any message."""
    draw = random.Random(0)
    starts = ["/", "~/", "../", "C:\\", "\\\\", "file:///", "-I/", "'/", "(/", "pecan/"]
    parts = ["walnut", "Mary Ann O'Hazel", "d\u00e9j\u00e0 (almond)", "cashew.cl"]
    for start in starts:
        path = start + draw.choice("/\\").join(draw.sample(parts, draw.randint(1, 4)))
        message = f"{NAMES[0].upper()}@{NAMES[1]} lacks {path}:12: the reason"
        _, text = report(cli, tmp_path, "--device", message)
        assert "[name]@[name] lacks [path]:12: the reason" in text
        assert "THIS PART FAILED" in text
        assert_anonymous(text, "walnut", "Ann", "Hazel", "almond", "cashew", "pecan")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--out", "notes.txt"), 1, "--out notes.txt exists and is no report"),
        (("--out", "missing/report.txt"), 1, "cannot write missing/report.txt"),
        (("--out", "report.txt", "--case", "op=max-pool c=1 in=4x4"), 2, "a case of deform-conv"),
        (("--out", "report.txt", "--jobs", "many"), 2, '--jobs is "many"'),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_lost(cli, tmp_path, options, status, message):
    (tmp_path / "notes.txt").write_text("mine")
    assert message in cli.failure("report", *options, status=status)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes.txt": "mine"}
