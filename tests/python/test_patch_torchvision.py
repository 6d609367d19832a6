"""patch() on torchvision."""

import pytest
import torch
import torchvision
from torchvision.ops import deform_conv2d as imported_earlier

from cldeform.torch import _devices, patch
from cldeform.torch._seams import _routing
from support import SAME, SKEWED, assert_same_results, conv_problem, needs_2_4, results, script


def patched(function):
    def call(**problem):
        with patch():
            return function(**problem)

    return call


@pytest.mark.parametrize("mask", [{}, {"mask": None, "bias": None}], ids=["v2", "v1"])
@pytest.mark.parametrize("prepare", [lambda f: f, script], ids=["imported", "scripted"])
def test_earlier_references_use_ours_inside_the_block_only(prepare, mask, device, steps):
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


@needs_2_4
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


def in_inference_mode(problem):
    with torch.inference_mode():
        return imported_earlier(**problem)


def under_autocast(problem, device):
    """torchvision has this only for CUDA, where it computes in f32."""
    problem = problem | {"input": problem["input"].bfloat16()}
    with torch.autocast(device, torch.bfloat16):
        return imported_earlier(**problem)


def test_tensors_that_we_would_copy_are_left_to_torchvision(device, steps, monkeypatch, caplog):
    problem = conv_problem(**SAME)
    expected = results(imported_earlier, problem)
    rounded = imported_earlier(**problem | {"input": problem["input"].bfloat16().float()})
    monkeypatch.setattr(_devices, "why_not_in_place", lambda _: "there is no driver")
    monkeypatch.setattr(_routing, "_explained", set())
    with patch():
        torch.testing.assert_close(results(imported_earlier, problem), expected)
        torch.testing.assert_close(in_inference_mode(problem), expected["output"])
        torch.testing.assert_close(under_autocast(problem, device), rounded.bfloat16())
    assert steps == []
    assert caplog.text.count("deform_conv2d keeps its own kernel") == 1
    assert "there is no driver" in caplog.text
