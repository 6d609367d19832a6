"""cldeform.torch.patch()."""

import pytest
import torch
import torchvision
from torchvision.ops import deform_conv2d as imported_earlier

from cldeform.torch import _devices, patch
from support import SAME, SKEWED, assert_same_results, conv_problem, results, script


@pytest.fixture
def steps(monkeypatch):
    """The names of the library's calls, as they are made."""
    names, run = [], _devices.run

    def counted(*args):
        names.append("forward" if args[3] is None else "backward")
        run(*args)

    monkeypatch.setattr(_devices, "run", counted)
    return names


def patched(function):
    def call(**problem):
        with patch():
            return function(**problem)

    return call


@pytest.mark.parametrize("mask", [{}, {"mask": None, "bias": None}], ids=["v2", "v1"])
@pytest.mark.parametrize("prepare", [lambda f: f, script], ids=["imported", "scripted"])
def test_earlier_references_use_ours_inside_the_block_only(prepare, mask, steps):
    function = prepare(imported_earlier)
    problem = conv_problem(torch.float64, groups=2, offset_groups=3, **SKEWED) | mask
    assert_same_results(patched(function), function, problem)
    assert steps == ["forward", "backward"]


def test_a_plain_call_lasts_until_every_patch_is_undone(steps):
    layer, problem = torchvision.ops.DeformConv2d(6, 4, 3, padding=1), conv_problem(**SAME)
    handle = patch()
    try:
        with patch():
            pass
        with torch.inference_mode():
            ours = layer(problem["input"], problem["offset"])
    finally:
        handle.undo()
    handle.undo()
    torch.testing.assert_close(ours, layer(problem["input"], problem["offset"]))
    assert steps == ["forward"]


def test_an_exception_ends_the_patch(steps):
    with pytest.raises(KeyError), patch():
        raise KeyError
    imported_earlier(**conv_problem(**SAME))
    assert steps == []


def test_the_result_is_contiguous_like_torchvisions():
    problem = conv_problem(**SAME)
    problem["input"] = problem["input"].contiguous(memory_format=torch.channels_last)
    assert patched(imported_earlier)(**problem).is_contiguous()


def test_autocast_takes_mixed_types(steps):
    problem = conv_problem(**SAME)
    problem["input"] = problem["input"].bfloat16()
    with patch(), torch.autocast("cpu", torch.bfloat16):
        assert imported_earlier(**problem).dtype == torch.bfloat16
    assert steps == ["forward"]


def test_compiled_code_uses_ours_whatever_the_compile_cache_holds(steps, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    problem = conv_problem(**SAME)

    def compiled_results():
        torch.compiler.reset()
        return results(torch.compile(imported_earlier, fullgraph=True), problem)

    theirs = compiled_results()
    with patch():
        ours = compiled_results()
    compiled_results()
    assert steps == ["forward", "backward"]
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
