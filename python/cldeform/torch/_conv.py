"""Deformable convolution as functions, with torchvision's arguments."""

from collections.abc import Callable

import torch
from torch import Tensor

from .. import _operators
from .._gradients import DeformConvGradients, Needs
from .._window import Size
from . import _formulas, _onnx, _tensors
from ._sampling import SamplingOp
from ._settings import as_list, remembered

_bind = remembered(_operators.deform_conv)


def _register(axes: int) -> SamplingOp:
    name = f"deform_conv{axes}d"
    _onnx.register_traced_deform_conv(name)
    return SamplingOp(
        name,
        "Tensor input, Tensor offset, Tensor weight, Tensor? bias, "
        f"int[{axes}] stride, int[{axes}] padding, int[{axes}] dilation, Tensor? mask, "
        "bool zero_slope_at_minus_one=False",
        operands={0: "input", 1: "offset", 2: "weight", 3: "bias", 7: "mask"},
        bind=lambda *args: _bind(axes, args[4], args[5], args[6], args[8]),
        symbolic_shape=lambda input, offset, weight, *_: (
            input.shape[0],
            weight.shape[0],
            *offset.shape[2:],
        ),
        formula=_formulas.deform_conv,
        to_onnx=_onnx.deform_conv,
        new_output=_tensors.new_image,
    )


_CONV_1D, _CONV_2D, _CONV_3D = (_register(axes) for axes in (1, 2, 3))


def deform_conv1d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: tuple[int] = (1,),
    padding: tuple[int] = (0,),
    dilation: tuple[int] = (1,),
    mask: Tensor | None = None,
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    """`deform_conv2d` for an input (N, C, L), with one offset for each tap."""
    if torch.jit.is_scripting():
        window = as_list(stride), as_list(padding), as_list(dilation)
        output: Tensor = torch.ops.cldeform.deform_conv1d(
            input, offset, weight, bias, *window, mask, zero_slope_at_minus_one
        )
    else:
        settings = stride, padding, dilation, zero_slope_at_minus_one
        output = _CONV_1D((input, offset, weight, bias, mask), settings)
    return output


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: tuple[int, int] = (1, 1),
    padding: tuple[int, int] = (0, 0),
    dilation: tuple[int, int] = (1, 1),
    mask: Tensor | None = None,
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    """Deformable convolution: v2 with a mask, v1 without. Replaces torchvision.ops.deform_conv2d.

    Args:
        input: (N, C, H, W).
        offset: (N, offset_groups * kh * kw * 2, Ho, Wo), with (dy, dx) for each tap.
        weight: (K, C / groups, kh, kw).
        bias: (K,).
        stride: One integer, or one for each axis.
        padding: Likewise; zeros on both sides.
        dilation: Likewise.
        mask: (N, offset_groups * kh * kw, Ho, Wo).
        zero_slope_at_minus_one: A coordinate of exactly -1 gets no offset gradient, as in mmcv.

    Returns:
        (N, K, Ho, Wo), of the input's type, and channels-last if the input is.
    """
    if torch.jit.is_scripting():
        window = as_list(stride), as_list(padding), as_list(dilation)
        output: Tensor = torch.ops.cldeform.deform_conv2d(
            input, offset, weight, bias, *window, mask, zero_slope_at_minus_one
        )
    else:
        settings = stride, padding, dilation, zero_slope_at_minus_one
        output = _CONV_2D((input, offset, weight, bias, mask), settings)
    return output


def deform_conv3d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: tuple[int, int, int] = (1, 1, 1),
    padding: tuple[int, int, int] = (0, 0, 0),
    dilation: tuple[int, int, int] = (1, 1, 1),
    mask: Tensor | None = None,
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    """`deform_conv2d` for an input (N, C, D, H, W), with (dz, dy, dx) for each tap."""
    if torch.jit.is_scripting():
        window = as_list(stride), as_list(padding), as_list(dilation)
        output: Tensor = torch.ops.cldeform.deform_conv3d(
            input, offset, weight, bias, *window, mask, zero_slope_at_minus_one
        )
    else:
        settings = stride, padding, dilation, zero_slope_at_minus_one
        output = _CONV_3D((input, offset, weight, bias, mask), settings)
    return output


def _make_backward(op: SamplingOp) -> Callable[..., DeformConvGradients]:
    def backward(
        grad_output: Tensor,
        input: Tensor,
        offset: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Size = 1,
        padding: Size = 0,
        dilation: Size = 1,
        mask: Tensor | None = None,
        zero_slope_at_minus_one: bool = False,
        *,
        needs: Needs = None,
    ) -> DeformConvGradients:
        """The gradients that `needs` names, by default those of all operands that are given."""
        operands = input, offset, weight, bias, mask
        settings = stride, padding, dilation, zero_slope_at_minus_one
        return DeformConvGradients(*op.gradients(grad_output, needs, operands, settings))

    backward.__name__ = backward.__qualname__ = f"{op.forward.name}_backward"
    return backward


deform_conv1d_backward = _make_backward(_CONV_1D)
deform_conv2d_backward = _make_backward(_CONV_2D)
deform_conv3d_backward = _make_backward(_CONV_3D)
