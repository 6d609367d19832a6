"""The two functions of the original DCN code for PyTorch, which detectron2 and BasicSR share."""

from types import ModuleType
from typing import Any

from torch import Tensor

from ..._errors import ArgumentError
from .._conv import deform_conv2d
from ._changes import Changes
from ._routing import DeviceTest

# The kernels of that code, and of all that descends from it, have no slope at exactly -1.
ZERO_SLOPE: dict[str, Any] = {"zero_slope_at_minus_one": True}


def check_groups(
    input: Tensor, offset: Tensor, weight: Tensor, groups: int, deformable_groups: int
) -> None:
    """Our operator reads both counts off the shapes, and would not notice a contradiction."""
    if not input.dim() == offset.dim() == weight.dim() == 4:
        return  # It does notice this.
    if input.shape[1] != groups * weight.shape[1]:
        raise ArgumentError(
            f"groups is {groups}, but input has {input.shape[1]} channels and weight has shape "
            f"{tuple(weight.shape)}"
        )
    if offset.shape[1] != 2 * deformable_groups * weight.shape[2] * weight.shape[3]:
        raise ArgumentError(
            f"deformable_groups is {deformable_groups}, but offset has {offset.shape[1]} channels "
            f"and weight has shape {tuple(weight.shape)}"
        )


def modulated_deform_conv(
    input: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    deformable_groups: int = 1,
) -> Tensor:
    check_groups(input, offset, weight, groups, deformable_groups)
    window = stride, padding, dilation
    output = deform_conv2d(input, offset, weight, bias, *window, mask, **ZERO_SLOPE)
    return output.contiguous()


def deform_conv(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    im2col_step: int = 64,
) -> Tensor:
    settings = stride, padding, dilation, groups, deformable_groups
    return modulated_deform_conv(input, offset, None, weight, None, *settings)


def replace(changes: Changes, module: ModuleType, has_kernel: DeviceTest) -> None:
    for ours in deform_conv, modulated_deform_conv:
        changes.replace(module, ours.__name__, ours, has_kernel=has_kernel)
