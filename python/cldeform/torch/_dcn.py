"""DCNv3 and DCNv4, with the arguments of the upstream DCNv3Function and DCNv4Function."""

from typing import Any

import torch
from torch import Tensor

from .. import _operators
from .._errors import ArgumentError
from .._gradients import Dcnv3Gradients, Dcnv4Gradients, Needs
from . import _formulas, _onnx
from ._sampling import SamplingOp
from ._settings import remembered

_SETTINGS = (
    "int[2] kernel_size, int[2] stride, int[2] padding, int[2] dilation, int group, "
    "int group_channels, float offset_scale, int remove_center, bool zero_slope_at_minus_one=False"
)

_bind_settings = remembered(_operators.dcn)


def _bind(packed: bool, input: Tensor, *settings: Any) -> object:
    *window, group, group_channels, scale, remove_center, zero_slope = settings
    if input.dim() == 4 and input.shape[3] != group * group_channels:
        raise ArgumentError(
            f"input must be (N, H, W, group * group_channels), but has shape {tuple(input.shape)} "
            f"with group {group} and group_channels {group_channels}"
        )
    return _bind_settings(packed, *window, group, float(scale), remove_center, zero_slope)


def _symbolic_shape(input: Tensor, offset: Tensor, *_: Any) -> tuple[int, ...]:
    return input.shape[0], offset.shape[1], offset.shape[2], input.shape[3]


_DCNV3 = SamplingOp(
    "dcnv3",
    f"Tensor input, Tensor offset, Tensor mask, {_SETTINGS}",
    operands={0: "input", 1: "offset", 2: "mask"},
    bind=lambda input, _offset, _mask, *settings: _bind(False, input, *settings),
    symbolic_shape=_symbolic_shape,
    formula=_formulas.dcnv3,
    to_onnx=_onnx.dcnv3,
)

_DCNV4 = SamplingOp(
    "dcnv4",
    f"Tensor input, Tensor offset_mask, {_SETTINGS}",
    operands={0: "input", 1: "offset_mask"},
    bind=lambda input, _offset_mask, *settings: _bind(True, input, *settings),
    symbolic_shape=_symbolic_shape,
    formula=_formulas.dcnv4,
    to_onnx=_onnx.dcnv4,
)


def dcnv3(
    input: Tensor,
    offset: Tensor,
    mask: Tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    group: int,
    group_channels: int,
    offset_scale: float,
    im2col_step: int = 256,
    remove_center: int = 0,
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    """InternImage's grouped deformable aggregation. Replaces DCNv3Function.apply.

    With G groups and P points, ordered with the kernel's column slowest, `input` is
    (N, H, W, G * group_channels), `offset` is (N, Ho, Wo, G * P * 2) with (dx, dy) for each point,
    and `mask` is (N, Ho, Wo, G * P), after any softmax. `remove_center` drops the middle point.
    `im2col_step` has no effect: any batch size works. With `zero_slope_at_minus_one`, a coordinate
    of exactly -1 gets no offset gradient, as in InternImage's CUDA kernel.

    Returns:
        (N, Ho, Wo, G * group_channels).
    """
    window = (kernel_h, kernel_w), (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)
    rest = group, group_channels, offset_scale, remove_center, zero_slope_at_minus_one
    operands, settings = (input, offset, mask), (*window, *rest)
    if torch.jit.is_scripting():
        output: Tensor = torch.ops.cldeform.dcnv3(*operands, *settings)
    else:
        output = _DCNV3(operands, settings)
    return output


def dcnv3_backward(
    grad_output: Tensor,
    input: Tensor,
    offset: Tensor,
    mask: Tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    group: int,
    group_channels: int,
    offset_scale: float,
    im2col_step: int = 256,
    remove_center: int = 0,
    zero_slope_at_minus_one: bool = False,
    *,
    needs: Needs = None,
) -> Dcnv3Gradients:
    """The gradients of `dcnv3` that `needs` names, by default all."""
    window = (kernel_h, kernel_w), (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)
    rest = group, group_channels, offset_scale, remove_center, zero_slope_at_minus_one
    operands, settings = (input, offset, mask), (*window, *rest)
    return Dcnv3Gradients(*_DCNV3.gradients(grad_output, needs, operands, settings))


def dcnv4(
    input: Tensor,
    offset_mask: Tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    group: int,
    group_channels: int,
    offset_scale: float,
    im2col_step: int = 256,
    remove_center: int = 0,
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    """`dcnv3` with offsets and weights in one tensor. Replaces DCNv4Function.apply.

    `offset_mask` is (N, Ho, Wo, at least 3 * G * P). Each group holds P pairs and then P weights.
    The tail is not read, and its gradient is zero.
    """
    window = (kernel_h, kernel_w), (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)
    rest = group, group_channels, offset_scale, remove_center, zero_slope_at_minus_one
    operands, settings = (input, offset_mask), (*window, *rest)
    if torch.jit.is_scripting():
        output: Tensor = torch.ops.cldeform.dcnv4(*operands, *settings)
    else:
        output = _DCNV4(operands, settings)
    return output


def dcnv4_backward(
    grad_output: Tensor,
    input: Tensor,
    offset_mask: Tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    group: int,
    group_channels: int,
    offset_scale: float,
    im2col_step: int = 256,
    remove_center: int = 0,
    zero_slope_at_minus_one: bool = False,
    *,
    needs: Needs = None,
) -> Dcnv4Gradients:
    """The gradients of `dcnv4` that `needs` names, by default all."""
    window = (kernel_h, kernel_w), (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)
    rest = group, group_channels, offset_scale, remove_center, zero_slope_at_minus_one
    operands, settings = (input, offset_mask), (*window, *rest)
    return Dcnv4Gradients(*_DCNV4.gradients(grad_output, needs, operands, settings))
