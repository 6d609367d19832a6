"""cldeform.torch as a replacement for torchvision's deformable convolution."""

import inspect
import random

import numpy as np
import pytest
import torch
import torchvision
from torchvision.models.feature_extraction import get_graph_node_names

from cldeform._library import native
from cldeform.torch import DeformConv2d, deform_conv2d
from support import (
    SAME,
    SKEWED,
    as_leaves,
    assert_matches,
    assert_same_results,
    autocast,
    conv_problem,
    on_each_device,
    results,
    run_python,
    with_tensors,
)

THEIRS = torchvision.ops.deform_conv2d
OPERANDS = ("input", "offset", "weight", "bias", "mask")


def permuted(tensor, rng):
    order = rng.sample(range(tensor.dim()), tensor.dim())
    return tensor.permute(order).contiguous().movedim(list(range(tensor.dim())), order)


def grouped_problem(**changes):
    return conv_problem(torch.float64, groups=2, offset_groups=3, **SKEWED, **changes)


@pytest.mark.parametrize("seed", range(12))
@on_each_device
def test_random_problems_match_torchvision(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    sizes = {"batch": rng.choice([1, 2, 33]), "size": (rng.randint(1, 12), rng.randint(1, 12))}
    problem = grouped_problem(**sizes) if seed % 2 else conv_problem(**SAME, **sizes)
    problem |= {name: None for name in ("mask", "bias") if rng.random() < 0.3}
    assert_same_results(deform_conv2d, THEIRS, with_tensors(problem, lambda t: permuted(t, rng)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@on_each_device
def test_16_bit_types(dtype):
    assert_same_results(deform_conv2d, THEIRS, conv_problem(dtype, **SAME))


@on_each_device
def test_zero_offsets_have_torchvisions_slope_at_the_border():
    problem = conv_problem(**SAME)
    assert_same_results(deform_conv2d, THEIRS, problem | {"offset": 0 * problem["offset"]})


@on_each_device
def test_an_empty_batch():
    assert_same_results(deform_conv2d, THEIRS, grouped_problem(batch=0))


@on_each_device
def test_gradcheck():
    problem = as_leaves(grouped_problem())
    assert torch.autograd.gradcheck(
        lambda *tensors: deform_conv2d(**problem | dict(zip(OPERANDS, tensors, strict=True))),
        [problem[name] for name in OPERANDS],
        fast_mode=True,
        nondet_tol=1e-10,
    )


@on_each_device
def test_the_gradient_of_a_sum_arrives_with_zero_strides():
    assert_same_results(
        lambda **problem: deform_conv2d(**problem).sum(),
        lambda **problem: THEIRS(**problem).sum(),
        grouped_problem(),
    )


@pytest.mark.parametrize("name", OPERANDS)
@on_each_device
def test_autograd_computes_only_what_is_needed(name, library_calls):
    problem = conv_problem(**SAME)
    problem[name].requires_grad_()
    deform_conv2d(**problem).sum().backward()
    forward, backward = (gradients for *_, gradients in library_calls)
    assert forward is None
    assert list(backward) == [other == name for other in OPERANDS]


def test_cpu_tensors_reach_the_library_where_they_lie(monkeypatch):
    calls, run = [], native().run_on_tensors
    monkeypatch.setattr(native(), "run_on_tensors", lambda *args: calls.append(args) or run(*args))
    problem = conv_problem(**SAME)
    deform_conv2d(**problem)
    assert [t.data_ptr() for t in calls[0][3]] == [problem[name].data_ptr() for name in OPERANDS]


@on_each_device
def test_a_small_crop_and_a_lazy_negation_are_read_as_their_values():
    problem = conv_problem(**SAME)
    problem["input"] = problem["input"].repeat(1, 1, 9, 9)[:, :, 7:14, 9:18]
    problem["mask"] = torch.complex(problem["mask"], problem["mask"]).conj().imag
    assert problem["mask"].is_neg()
    assert_same_results(deform_conv2d, THEIRS, problem)


@pytest.mark.parametrize(
    "stride",
    [
        2,
        [2, 2],
        np.int64(2),
        (np.int32(2), 2),
        np.array([2, 2]),
        torch.tensor([2, 2]),
        torch.Size([2, 2]),
    ],
    ids=lambda stride: type(stride).__name__,
)
def test_every_form_of_a_window_that_torchvision_takes(stride):
    assert_same_results(deform_conv2d, THEIRS, conv_problem(stride=2, **SAME) | {"stride": stride})


def test_a_setting_is_checked_whatever_came_before_it():
    problem = conv_problem(**SAME)
    stride = torch.tensor([1, 1])
    deform_conv2d(**problem, stride=stride)
    with pytest.raises(RuntimeError, match="offset"):
        deform_conv2d(**problem, stride=stride.add_(1))
    stride = [1, 1]
    deform_conv2d(**problem, stride=stride)
    stride[0] = 2
    with pytest.raises(RuntimeError, match="offset"):
        deform_conv2d(**problem, stride=stride)
    with pytest.raises(ValueError, match=r"stride must be made of integers, but has 1\.5"):
        deform_conv2d(**problem, stride=(1.5, 1.5))


@on_each_device
def test_channels_last_is_kept():
    problem = conv_problem(**SAME)
    problem["input"] = problem["input"].contiguous(memory_format=torch.channels_last)
    actual = assert_same_results(deform_conv2d, THEIRS, problem)
    assert actual["output"].is_contiguous(memory_format=torch.channels_last)
    assert actual["input"].is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("low", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("lowered", ["input", "offset"])
def test_autocast_takes_mixed_types_and_keeps_the_inputs(low, lowered, device):
    problem = conv_problem(**SAME)
    problem[lowered] = problem[lowered].to(low)
    problem |= {name: problem[name].to(low).float() for name in ("weight", "bias")}
    actual = results(autocast(device, low)(deform_conv2d), problem)
    expected = results(THEIRS, with_tensors(problem, torch.Tensor.double))
    assert actual["output"].dtype == problem["input"].dtype
    for name, result in actual.items():
        assert_matches(result, expected[name], low if lowered in ("input", name) else torch.float32)


@on_each_device
def test_deterministic_mode_repeats_every_bit(deterministic):
    problem = conv_problem(batch=4, size=(32, 32), **SAME)
    grid = torch.stack(torch.meshgrid(torch.arange(32), torch.arange(32), indexing="ij"))
    problem["offset"] = problem["offset"] / 4 + (16 - grid).repeat(9, 1, 1).to(problem["offset"])
    first = assert_same_results(deform_conv2d, THEIRS, problem)
    for _ in range(10):
        torch.testing.assert_close(results(deform_conv2d, problem), first, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("offset", lambda offset: offset[:, :2], "the shape of the offset"),
        ("mask", lambda mask: mask[:, :2], r"mask.shape\[1\] is not valid"),
        ("offset", lambda offset: offset[:, :, 1:], "offset"),
        ("weight", lambda weight: weight.double(), None),
        ("stride", lambda _: -1, "stride"),
        ("dilation", lambda _: 0, "dilation"),
        ("padding", lambda _: -1, "pad"),
        ("input", lambda input: input[0], None),
    ],
)
def test_bad_arguments_raise_what_torchvision_raises(name, change, message):
    problem = conv_problem(**SAME)
    problem[name] = change(problem.get(name))
    with pytest.raises((RuntimeError, ValueError)) as theirs:
        THEIRS(**problem)
    with pytest.raises(theirs.type, match=message):
        deform_conv2d(**problem)


@pytest.mark.parametrize("channels", [(5, 4), (4, 5)])
def test_channels_must_divide_by_groups(channels):
    with pytest.raises(ValueError, match="channels must be divisible by groups"):
        DeformConv2d(*channels, 3, groups=2)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (deform_conv2d, THEIRS),
        (DeformConv2d, torchvision.ops.DeformConv2d),
        (DeformConv2d.forward, torchvision.ops.DeformConv2d.forward),
    ],
)
def test_names_and_defaults_are_torchvisions(ours, theirs):
    def described(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    shared = [entry for entry in described(ours) if entry[0] != "zero_slope_at_minus_one"]
    assert shared == described(theirs) == described(ours)[: len(shared)]


@pytest.mark.parametrize(
    "arguments",
    [(6, 4, 3), (6, 4, (3, 2), (2, 1), (1, 2), (1, 2), 2, False), (6, 6, 1, 1, 0, 1, 6)],
)
def test_the_module_starts_as_torchvisions_does(arguments):
    torch.manual_seed(3)
    theirs = torchvision.ops.DeformConv2d(*arguments)
    torch.manual_seed(3)
    ours = DeformConv2d(*arguments)
    assert repr(ours) == repr(theirs)
    assert vars(ours).keys() == vars(theirs).keys()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)


def test_the_module_is_one_leaf_for_the_feature_extractor():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = DeformConv2d(6, 4, 3)

        def forward(self, x, offset, mask):
            return self.layer(x, offset, mask)

    assert get_graph_node_names(Model())[0] == ["x", "offset", "mask", "layer"]


def test_torchvision_is_optional():
    printed = run_python("""
        import sys
        sys.modules["torchvision"] = None
        import torch, cldeform.torch
        layer, x = cldeform.torch.DeformConv2d(6, 4, 3, padding=1), torch.randn(2, 6, 7, 9)
        expected = torch.conv2d(x, layer.weight, layer.bias, padding=1)
        torch.testing.assert_close(layer(x, torch.zeros(2, 18, 7, 9)), expected)
        print(layer)
    """)
    assert printed.startswith("DeformConv2d(6, 4")
