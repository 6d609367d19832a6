"""DCN and attention on the Triton kernels of deformops 3.0.1, the fastest public ones.

Its launchers are called directly, so that none of its checks and conversions count against it.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from deformops.backends.triton._kernels import attn_query_tiled, msda_query_tiled
from deformops.backends.triton._launch import query_tiled_forward_launch
from torch import Tensor

from .bench import Layer
from .formulas import Operands, dcn_points, level_sizes, unfuse
from .peers import Calls, as_in_training


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, forward: Callable[..., Tensor], backward: Any, *operands: Tensor) -> Any:
        ctx.backward_kernel = backward
        ctx.save_for_backward(*operands)
        return forward(*operands)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Any:
        return None, None, *ctx.backward_kernel(grad_output, *ctx.saved_tensors)


def _dcn(layer: Layer, operands: Operands, grad_output: Tensor, wide: bool) -> Calls:
    window = (layer.kernel, layer.stride, layer.padding, layer.dilation)
    sizes = [size for pair in window for size in pair]
    settings = (*sizes, layer.groups, layer.c // layer.groups, layer.offset_scale)
    centre = {"drop_center": bool(layer.remove_center)}
    # It takes (dx, dy, weight) for each point. That packing is outside its time.
    shifts, mask = dcn_points(layer, operands)
    packed = torch.cat([shifts, mask[..., None]], -1).flatten(3)

    def forward(*tensors: Tensor) -> Any:
        return attn_query_tiled.forward_launch(*tensors, *settings, **centre)

    def backward(*tensors: Tensor) -> Any:
        return attn_query_tiled.backward_launch(*tensors, *settings, **centre, fp32acc=wide)

    own = {"input": operands["input"], "packed": packed}
    return as_in_training(
        lambda t: _Kernels.apply(forward, backward, *t.values()), own, grad_output
    )


def _attention(layer: Layer, operands: Operands, grad_output: Tensor, wide: bool) -> Calls:
    areas = [math.prod(level) for level in layer.levels]
    starts = [sum(areas[:level]) for level in range(len(areas))]
    levels = [grad_output.new_tensor(t, dtype=torch.int32) for t in (layer.levels, starts)]
    kernels = msda_query_tiled
    launch = kernels.float32_backward_launch if wide else kernels.atomic_backward_launch

    def forward(value: Tensor, *points: Tensor) -> Any:
        return query_tiled_forward_launch(value, *levels, *points, 0)

    def backward(grad: Tensor, value: Tensor, *points: Tensor) -> Any:
        grad_value, *others = launch(grad, value, *levels, *points)
        return grad_value.to(value.dtype), *others

    sizes = level_sizes(layer, operands["offset"])

    def formula(given: Operands) -> Any:
        t = unfuse(given, sizes)
        return _Kernels.apply(forward, backward, t["input"], t["offset"], t["mask"])

    return as_in_training(formula, operands, grad_output.unflatten(2, (layer.heads, -1)))


def _calls(wide: bool, layer: Layer, operands: Operands, grad_output: Tensor) -> Calls:
    return (_dcn if layer.operator == "dcn" else _attention)(layer, operands, grad_output, wide)


# The first adds up the input's gradient in f32, as we do. The second, its default on Hopper, adds
# in the data's type, at several times the error.
wide_sums, narrow_sums = partial(_calls, True), partial(_calls, False)
