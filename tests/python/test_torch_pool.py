"""cldeform.torch as a replacement for PyTorch's max pooling."""

import inspect
import math
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import cldeform.torch
from support import autocast, on_each_device, output_gradient, randn, script

WINDOWS = {
    1: dict(kernel_size=2, stride=1, padding=1, dilation=2),
    2: dict(kernel_size=3, stride=2, padding=1),
    3: dict(kernel_size=(2, 3, 2), padding=(0, 1, 1), ceil_mode=True),
}


def outcome(function, x, window):
    x = x.detach().requires_grad_()
    output, indices = function(x, **window, return_indices=True)
    output.backward(output_gradient(output.shape).to(x))
    return output, indices, x.grad, function(x.detach(), **window)


def assert_same_as_pytorch(axes, x, window):
    actual = outcome(getattr(cldeform.torch, f"max_pool{axes}d"), x, window)
    expected = outcome(getattr(F, f"max_pool{axes}d"), x.cpu(), window)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True, check_device=False)
    return actual


@pytest.mark.parametrize("axes", WINDOWS)
@pytest.mark.parametrize("leading", [(2, 3), (3,), (0, 3)], ids=["batch", "no-batch", "empty"])
def test_random_problems_with_ties_nan_and_infinity(axes, leading, device):
    rng = random.Random(axes)
    for _ in range(4):
        x = torch.randint(-2, 3, (*leading, *(rng.randint(3, 11) for _ in range(axes)))).float()
        x[torch.rand_like(x) < 0.05] = math.nan
        x[torch.rand_like(x) < 0.3] = -math.inf
        assert_same_as_pytorch(axes, x.to(device), WINDOWS[axes])


@pytest.mark.parametrize(
    ("axes", "layout"), [(2, torch.channels_last), (3, torch.channels_last_3d)]
)
@on_each_device
def test_channels_last_is_kept(axes, layout):
    x = randn(2, 3, *(7,) * axes).contiguous(memory_format=layout)
    for result in assert_same_as_pytorch(axes, x, WINDOWS[axes]):
        assert result.is_contiguous(memory_format=layout)


@pytest.mark.parametrize(
    ("axes", "dtype"),
    [(2, torch.float16), (1, torch.bfloat16), (2, torch.bfloat16), (3, torch.bfloat16)],
)
@pytest.mark.parametrize("return_indices", [False, True])
def test_autocast_gives_pytorchs_type(axes, dtype, return_indices, device):
    x, window = (
        randn(2, 3, *(7,) * axes).to(dtype),
        WINDOWS[axes] | {"return_indices": return_indices},
    )
    ours, theirs = (getattr(package, f"max_pool{axes}d") for package in (cldeform.torch, F))
    with autocast(device, dtype):
        torch.testing.assert_close(ours(x, **window), theirs(x, **window), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_quantised_tensors_are_left_to_pytorch():
    x = torch.quantize_per_tensor(torch.randn(2, 3, 9, 11), 0.1, 0, torch.qint8)
    assert torch.equal(cldeform.torch.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 3, 2, 1))


@on_each_device
def test_the_second_derivative_is_pytorchs():
    def second(function, x):
        x = x.detach().requires_grad_()
        (slope,) = torch.autograd.grad(function(x, 3, 2, 1).pow(3).sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), x)

    x = randn(2, 3, 9, 11)
    torch.testing.assert_close(second(cldeform.torch.max_pool2d, x), second(F.max_pool2d, x))


@pytest.mark.parametrize("axes", WINDOWS)
@pytest.mark.parametrize("return_indices", [False, True])
def test_modules_and_their_scripts(axes, return_indices):
    ours, theirs = (
        getattr(package, f"MaxPool{axes}d")(**WINDOWS[axes], return_indices=return_indices)
        for package in (cldeform.torch, torch.nn)
    )
    x = torch.randn(2, 3, *(7,) * axes)
    scripted = script(ours)
    assert repr(ours) == repr(theirs)
    assert "cldeform::max_pool" in str(scripted.inlined_graph)
    torch.testing.assert_close([ours(x), scripted(x)], [theirs(x)] * 2, rtol=0, atol=0)


def test_names_and_defaults_are_pytorchs():
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (cldeform.torch.max_pool2d, F.max_pool2d_with_indices)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    "arguments",
    [
        (2,),
        ((2,), ()),
        ([2, 2], None, [0]),
        (np.int64(2), []),
        (torch.tensor(2), torch.Size([2, 2])),
    ],
)
def test_short_forms_of_the_window(arguments):
    x = torch.randn(2, 3, 9, 11)
    assert torch.equal(cldeform.torch.max_pool2d(x, *arguments), F.max_pool2d(x, 2))


@pytest.mark.parametrize(
    ("shape", "window", "message"),
    [
        ((1, 1, 8, 8), dict(kernel_size=0), "kernel_size"),
        ((1, 1, 8, 8), dict(kernel_size=2, stride=0), "stride"),
        ((1, 1, 8, 8), dict(kernel_size=2, dilation=0), "dilation"),
        ((1, 1, 8, 8), dict(kernel_size=3, padding=2), "pad should be at most half"),
        ((1, 1, 8, 8), dict(kernel_size=(2, 2, 2)), "kernel_size"),
        ((1, 1, 2, 2), dict(kernel_size=3), "3"),
        ((8, 8), dict(kernel_size=2), r"\(8, 8\)"),
    ],
)
def test_what_pytorch_refuses_is_refused(shape, window, message):
    with pytest.raises(RuntimeError):
        F.max_pool2d(torch.zeros(shape), **window)
    with pytest.raises(RuntimeError, match=message):
        cldeform.torch.max_pool2d(torch.zeros(shape), **window)
