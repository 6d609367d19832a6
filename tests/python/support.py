"""Problems and comparisons that the tests share.

Kernels are compiled for each type and window, so the tests keep to a few of both.
"""

import inspect
import math
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

# Newer versions of PyTorch keep TorchScript, but no longer name these in torch.jit.
from torch.jit._script import script  # noqa: F401
from torch.jit._serialization import load as load_script  # noqa: F401
from torch.jit._trace import trace  # noqa: F401

ROOT = Path(__file__).resolve().parents[2]

DEVICE = "cpu"  # The `device` fixture sets it.
on_each_device = pytest.mark.usefixtures("device")

needs_dynamo_onnx = pytest.mark.skipif(not hasattr(torch.onnx, "ops"), reason="needs PyTorch 2.8")
needs_2_4 = pytest.mark.skipif(torch.__version__ < "2.4", reason="needs PyTorch 2.4")

TOLERANCES = {
    torch.float64: 1e-12,
    torch.float32: 5e-6,
    torch.float16: 1.5e-3,
    torch.bfloat16: 1.2e-2,
}

SAME = {"kernel": (3, 3), "padding": (1, 1)}
SKEWED = {"kernel": (3, 2), "stride": (2, 1), "padding": (1, 2), "dilation": (1, 2)}


def assert_matches(actual, expected, dtype=None):
    """The manual's rule: a bound on the relative L2 error, and a looser one on each element."""
    actual, expected = torch.as_tensor(actual).detach(), torch.as_tensor(expected).detach()
    tolerance = TOLERANCES[dtype or actual.dtype]
    assert actual.shape == expected.shape
    if expected.numel():
        error = actual.cpu().double() - expected.cpu().double()
        assert error.norm() <= tolerance * expected.double().norm().item()
        assert error.abs().max() <= 10 * tolerance * expected.abs().max().item()


def randn(*shape):
    return torch.randn(*shape).to(DEVICE)


def conv_problem(
    dtype=torch.float32, *, batch=2, size=(7, 9), groups=1, offset_groups=1, kernel=(3, 3), **window
):
    """Keyword arguments for a deformable convolution from 6 channels to 4."""
    axes, taps = len(kernel), math.prod(kernel)
    weight = torch.randn(4, 6 // groups, *kernel)
    input = torch.randn(batch, 6, *size)
    out = getattr(torch, f"conv{axes}d")(input, weight, groups=groups, **window).shape[2:]
    tensors = {
        "input": input,
        "offset": 2 * torch.randn(batch, offset_groups * taps * axes, *out),
        "weight": weight,
        "bias": torch.randn(4),
        "mask": torch.randn(batch, offset_groups * taps, *out),
    }
    return {name: tensor.to(DEVICE, dtype) for name, tensor in tensors.items()} | window


def dcn_problem(dtype=torch.float32, *, batch=2, size=(6, 7), remove_center=0, **changes):
    """Keyword arguments for dcnv3, in its order."""
    settings = dict(kernel_h=3, kernel_w=3, stride_h=1, stride_w=1, pad_h=1, pad_w=1)
    settings |= dict(dilation_h=1, dilation_w=1, group=2, group_channels=4, offset_scale=1.0)
    settings |= dict(im2col_step=256, remove_center=remove_center) | changes
    kernel, stride, pad, dilation = (
        (settings[f"{name}_h"], settings[f"{name}_w"])
        for name in ("kernel", "stride", "pad", "dilation")
    )
    plane, ones = torch.empty(1, 1, *size), torch.empty(1, 1, *kernel)
    out = torch.conv2d(plane, ones, None, stride, pad, dilation).shape[2:]
    points = settings["group"] * (math.prod(kernel) - remove_center)
    tensors = {
        "input": torch.randn(batch, *size, settings["group"] * settings["group_channels"]),
        "offset": 2 * torch.randn(batch, *out, 2 * points),
        "mask": torch.randn(batch, *out, points),
    }
    return {name: tensor.to(DEVICE, dtype) for name, tensor in tensors.items()} | settings


def packed(problem):
    """The same problem for dcnv4, with NaN in the tail that pads its tensor to a multiple of 8."""
    settings = dict(problem)
    input, offset, mask = (settings.pop(name) for name in ("input", "offset", "mask"))
    parts = [tensor.unflatten(-1, (problem["group"], -1)) for tensor in (offset, mask)]
    both = torch.cat(parts, -1).flatten(-2)
    both = torch.nn.functional.pad(both, (0, -both.shape[-1] % 8), value=math.nan)
    return {"input": input, "offset_mask": both} | settings


def attention_problem(dtype=torch.float32, *, batch=2, queries=5, width=8, levels=((6, 7), (3, 4))):
    shapes = torch.tensor(levels, device=DEVICE)
    areas = shapes.prod(1)
    points = (batch, queries, 2, len(levels), 4)
    return {
        "value": torch.randn(batch, int(areas.sum()), 2, width).to(DEVICE, dtype),
        "spatial_shapes": shapes,
        "level_start_index": areas.cumsum(0) - areas,
        "sampling_locations": (1.4 * torch.rand(*points, 2) - 0.2).to(DEVICE, dtype),
        "attention_weights": torch.rand(points).to(DEVICE, dtype),
    }


def fused_problem(dtype=torch.float32, *, boxes=False, **sizes):
    problem = attention_problem(dtype, **sizes)
    locations, weights = problem.pop("sampling_locations"), problem.pop("attention_weights")
    batch, queries, _, levels, _ = weights.shape
    references = torch.rand(batch, queries, levels, 4 if boxes else 2)
    return problem | {
        "sampling_offsets": 4 * locations - 2,
        "attention_logits": 3 * weights,
        "reference_points": references.to(DEVICE, torch.promote_types(dtype, torch.float32)),
    }


def is_float_tensor(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def with_tensors(problem, change):
    return {name: change(v) if is_float_tensor(v) else v for name, v in problem.items()}


def as_leaves(problem):
    return with_tensors(problem, lambda tensor: tensor.detach().requires_grad_())


def as_numpy(problem):
    return with_tensors(problem, lambda tensor: tensor.cpu().numpy())


def output_gradient(shape):
    """Seeded values that every floating-point type holds exactly."""
    generator = torch.Generator().manual_seed(1)
    return torch.randint(-64, 64, shape, generator=generator) / 32


def autocast(device, dtype):
    if device == "cpu" and dtype == torch.float16 and torch.__version__ < "2.4":
        pytest.skip("this PyTorch may lack f16 autocast on the CPU")
    return torch.autocast(device, dtype)


def results(function, problem):
    """The output and the gradient of every floating-point operand, by name."""
    problem = as_leaves(problem)
    output = function(**problem)
    output.backward(output_gradient(output.shape).to(output))
    gradients = {name: value.grad for name, value in problem.items() if is_float_tensor(value)}
    return {"output": output.detach()} | gradients


def assert_same_results(function, reference, problem, dtype=None):
    """Against the reference on the CPU in float64, on the same rounded operands."""
    actual = results(function, problem)
    on_cpu = {name: v.cpu() if isinstance(v, torch.Tensor) else v for name, v in problem.items()}
    expected = results(reference, with_tensors(on_cpu, torch.Tensor.double))
    for name, result in actual.items():
        assert_matches(result, expected[name], dtype or actual["output"].dtype)
    return actual


def export_traced(*arguments, **options):
    """torch.onnx.export by TorchScript, which is the only way that old versions have."""
    if "dynamo" in inspect.signature(torch.onnx.export).parameters:
        options["dynamo"] = False
    torch.onnx.export(*arguments, **options)


def run(command, *, cwd=None, **changes):
    """Returns what a command printed. `changes` are environment variables; None removes one."""
    env = {name: str(value) for name, value in (os.environ | changes).items() if value is not None}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(*pieces, python=sys.executable, **options):
    return run([python, "-c", "\n".join(map(textwrap.dedent, pieces))], **options)


# Defines pool() in a fresh process: one small call that checks its own result.
POOL_SCRIPT = """
    import numpy as np

    def pool():
        import cldeform
        x = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
        assert cldeform.max_pool2d(x, 2).ravel().tolist() == [5, 7, 13, 15]
        return "right"
"""
