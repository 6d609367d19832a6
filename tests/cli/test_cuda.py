"""The commands on the CUDA back end, over the stand-in driver of tests/cuda."""

import json
import os
from pathlib import Path

import pytest

POOL = "op=max-pool n=2 c=8 in=6x8 kernel=2 stride=2 layout=nhwc"
CUDA = "--backend=cuda"


@pytest.fixture(autouse=True)
def _stand_in(cli, binary):
    folder = Path(binary).parents[2] / "tests/cuda"
    if not (folder / "libcuda.so.1").exists():
        pytest.skip("the command was not built beside the tests")
    path = [str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    cli.environment = {**cli.environment, "LD_LIBRARY_PATH": os.pathsep.join(path)}


def test_info_lists_cuda_devices(cli):
    text = cli("info", CUDA).stdout
    assert "Device 0: Stand-in GPU 0 (default)" in text
    assert "Device 1: Stand-in GPU 1\n" in text


@pytest.mark.parametrize("device", ["1", "gpu 1"])
def test_check_runs_on_the_chosen_device(cli, device):
    text = cli("check", CUDA, f"--device={device}", "--path=neutral", "--case", POOL).stdout
    assert "Device: Stand-in GPU 1" in text
    assert "All 1 checks" in text


def test_an_unknown_device_is_named(cli):
    assert "abacus" in cli.failure("check", CUDA, "--device=abacus", "--case", POOL)


def test_check_gives_scratch_as_a_workspace(cli):
    case = "op=dcn n=2 c=32 groups=2 in=9x11 pad=1 deterministic=1"
    assert "All 1 checks" in cli("check", CUDA, "--path=neutral", "--case", case).stdout


def test_bench_times_and_profiles(cli):
    (row,) = json.loads(
        cli("bench", CUDA, "--case", POOL, "--time=1", "--profile", "--json").stdout
    )
    assert row["device"] == "Stand-in GPU 0"
    assert [kernel["launches"] for kernel in row["forward_kernels"]] == [1]


def test_tune_saves_a_setting(cli):
    knob = "max_pool.channels_last.forward.strided"
    cli("tune", CUDA, "--case", POOL, f"--knob={knob}", "--time=1", "--jobs=2", "--out=new")
    assert f"device: Stand-in GPU 0\n{knob} = " in (cli.folder / "new").read_text()
