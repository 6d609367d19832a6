"""cldeform bench and tune. Nothing here depends on how long anything takes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from comparison.agreement import load_operands

POOL = "name,n,c,h,w,kernel\ntiny,2,8,6,8,2\n"
CONV = "name,n,c,k,h,w,kernel,padding,offset_groups,mask,bias\nconv,2,8,8,48,50,3,1,2,1,1\n"
NHWC = "--layout=nhwc"  # With CONV, the kernels that test_compare.py builds too.
STORED_TUNING = Path(__file__).parent / "data/version-1.tuning"
KNOB = "max_pool.channels_last.forward.strided"


def bench(cli, layers, *options, status=0):
    (cli.folder / "layers.csv").write_text(layers)
    return cli("bench", "--layers=layers.csv", "--time=1", *options, status=status)


def test_json_has_a_row_for_each_combination(cli):
    options = ("--dtype=f32,i8", "--layout=nchw,nhwc", "--path=portable", "--jobs=2", "--json")
    rows = json.loads(bench(cli, POOL, *options).stdout)
    assert [(row["name"], row["dtype"], row["layout"], row["path"]) for row in rows] == [
        ("tiny", dtype, layout, "portable")
        for dtype in ("f32", "i8")
        for layout in ("nchw", "nhwc")
    ]
    row = rows[0]
    assert row["device"] in cli("info").stdout
    assert 0 < row["forward_host_ms"] <= row["forward_ms"]
    assert 0 < row["backward_host_ms"] <= row["backward_ms"]
    assert row["scratch_bytes"] == 0
    assert row["forward_bytes"] == 2 * 8 * (6 * 8 * 4 + 3 * 4 * (4 + 8))
    gigabytes_per_second = row["forward_bytes"] / row["forward_ms"] / 1e6
    share = gigabytes_per_second / row["copy_gb_per_s"]
    assert row["forward_copy_share"] == pytest.approx(share, rel=1e-3)


def test_profile_lists_each_launch(cli):
    text = bench(cli, POOL, "--profile").stdout
    assert re.search(r"^ +forward +\w*pool\w* +1 x", text, re.MULTILINE)
    (row,) = json.loads(bench(cli, POOL, "--profile", "--json").stdout)
    assert [kernel["launches"] for kernel in row["backward_kernels"]] == [1]


def test_a_row_that_cannot_run_spares_the_others(cli):
    process = bench(cli, POOL + "huge,1000000,1000,100,100,2\nlast,2,8,6,8,2\n", "--json", status=1)
    assert [row["name"] for row in json.loads(process.stdout)] == ["tiny", "last"]
    assert "huge f32 nchw" in process.stderr
    assert "1 of 3 rows" in process.stderr


def test_offsets_have_their_distributions(cli):
    patterns = "--offsets=normal,wide,zero,smooth,one-pixel"
    rows = json.loads(bench(cli, CONV, NHWC, patterns, "--evidence=saved", "--json").stdout)
    offsets = {
        row["offsets"]: load_operands(row["evidence"], cli.folder / "saved", torch.device("cpu"))[
            "offset"
        ].numpy()
        for row in rows
    }
    assert offsets["normal"].std() == pytest.approx(2, rel=0.02)
    assert offsets["wide"].std() == pytest.approx(16, rel=0.02)
    assert not offsets["zero"].any()
    assert offsets["smooth"].std() > 1
    assert np.abs(np.diff(offsets["smooth"])).max() < 0.2
    aimed = offsets["one-pixel"].reshape(2, 2, 3, 3, 2, 48, 50)
    i, j, y, x = np.indices((3, 3, 48, 50))
    assert np.unique(aimed[:, :, :, :, 0] + y + i - 1) == [23.75]
    assert np.unique(aimed[:, :, :, :, 1] + x + j - 1) == [24.75]


def test_a_layer_with_no_bias_has_no_bias_gradient(cli):
    layers = "n,c,k,h,w,kernel,padding,offset_groups,mask\n2,8,8,5,5,3,1,2,1\n"
    (row,) = json.loads(bench(cli, layers, NHWC, "--evidence=saved", "--json").stdout)
    operands = {"input", "offset", "mask", "weight", "output"}
    assert row["evidence"].keys() == operands | {f"grad_{name}" for name in operands}


def test_scratch_limit_holds(cli):
    (free,) = json.loads(bench(cli, CONV, NHWC, "--json").stdout)
    limit = free["scratch_bytes"] * 3 // 4
    (limited,) = json.loads(bench(cli, CONV, NHWC, f"--scratch-limit={limit}", "--json").stdout)
    assert 0 < limited["scratch_bytes"] <= limit


def test_tune_saves_a_measured_choice_and_keeps_unknown_settings(cli):
    built_in_layer = ("--name=pool-2x2", "--batch-scale=0.01", "--layout=nhwc", "--dtype=f32")
    options = (*built_in_layer, "--path=channels_last", "--time=1", "--verbose")
    text = cli("tune", *options, f"--knob={KNOB}", f"--tuning={STORED_TUNING}", "--out=new").stdout
    version, device, setting, unknown = (cli.folder / "new").read_text().splitlines()
    assert version == "cldeform-tuning 1"
    assert device.removeprefix("device: ") in cli("info").stdout
    assert unknown == "retired.knob = 7 -1 0 0"

    # The stored file's choice was in force: it either stays, or is named as the one replaced.
    assert re.search(rf"^{KNOB} = .*4 2 1 0", text, re.MULTILINE)

    means = dict(re.findall(r"^  ([\d ]+?) +([\d.]+) ms$", text, re.MULTILINE))
    assert len(means) > 1
    best = min(map(float, means.values()))
    assert float(means[setting.removeprefix(f"{KNOB} = ")]) <= 1.02 * best + 2e-4
    bench(cli, POOL, "--layout=nhwc", "--tuning=new")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("cldeform-tuning 2\n", "the version is 2"),
        ("cldeform-tuning 1\n\nknob = 1 x\n", "line 3: knob needs 1 to 4 integers"),
        (POOL, 'expected "cldeform-tuning 1"'),
    ],
)
def test_bad_tuning_file(cli, contents, message):
    (cli.folder / "bad").write_text(contents)
    assert message in bench(cli, POOL, "--tuning=bad", status=1).stderr


def test_tune_replaces_only_tuning_files(cli):
    (cli.folder / "layers.csv").write_text(POOL)
    assert "is no tuning file" in cli.failure("tune", "--layers=layers.csv", "--out=layers.csv")
    assert (cli.folder / "layers.csv").read_text() == POOL
    assert "cannot write absent/file" in cli.failure("tune", "--out=absent/file")
