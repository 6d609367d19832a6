"""The deformable operators of mmcv._ext.

Tensors come first and settings after them. Results go into tensors of the caller's.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from .. import _attention, _conv
from ._changes import parameters_of
from ._dcn_functions import ZERO_SLOPE, check_groups

_V1 = "kW kH dW dH padW padH dilationW dilationH group deformable_group"
_V2 = (
    "kernel_h kernel_w stride_h stride_w pad_h pad_w dilation_h dilation_w group deformable_group "
    "with_bias"
)

Settings = dict[str, Any]

FUNCTIONS: dict[str, Callable[..., Any]] = {}
PARAMETERS: dict[str, list[str]] = {}


def _exported(settings: str) -> Callable[[Callable[..., Any]], None]:
    """The function gets the settings as its last parameter, however the caller passes them."""

    def export(function: Callable[..., Any]) -> None:
        tensors = parameters_of(function)[:-1]
        names = PARAMETERS[function.__name__] = [*tensors, *settings.split()]

        @functools.wraps(function)
        def call(*arguments: Any, **named: Any) -> Any:
            named.update(zip(names, arguments, strict=False))
            return function(*[named[name] for name in tensors], named)

        FUNCTIONS[function.__name__] = call

    return export


def _store(targets: Iterable[Tensor], results: Iterable[Tensor | None]) -> None:
    for target, result in zip(targets, results, strict=True):
        if result is not None:
            target.copy_(result)


def _problem(input: Tensor, offset: Tensor, weight: Tensor, settings: Settings) -> Settings:
    """Keyword arguments for our convolution, from either version's settings."""
    check_groups(input, offset, weight, settings["group"], settings["deformable_group"])
    names = ("d", "pad", "dilation") if "kW" in settings else ("stride_", "pad_", "dilation_")
    h, w = "HW" if "kW" in settings else "hw"
    stride, padding, dilation = ((settings[name + h], settings[name + w]) for name in names)
    window = dict(stride=stride, padding=padding, dilation=dilation)
    return dict(window, input=input, offset=offset, weight=weight, **ZERO_SLOPE)


@_exported(f"{_V1} im2col_step")
def deform_conv_forward(
    input: Tensor, weight: Tensor, offset: Tensor, output: Tensor, columns: Tensor, ones: Tensor,
    settings: Settings,
) -> None:  # fmt: skip
    output.copy_(_conv.deform_conv2d(**_problem(input, offset, weight, settings)))


@_exported(f"{_V1} im2col_step")
def deform_conv_backward_input(
    input: Tensor, offset: Tensor, gradOutput: Tensor, gradInput: Tensor, gradOffset: Tensor,
    weight: Tensor, columns: Tensor, settings: Settings,
) -> None:  # fmt: skip
    problem = _problem(input, offset, weight, settings)
    grads = _conv.deform_conv2d_backward(gradOutput, **problem, needs=("input", "offset"))
    _store((gradInput, gradOffset), (grads.input, grads.offset))


@_exported(f"{_V1} scale im2col_step")
def deform_conv_backward_parameters(
    input: Tensor, offset: Tensor, gradOutput: Tensor, gradWeight: Tensor, columns: Tensor,
    ones: Tensor, settings: Settings,
) -> None:  # fmt: skip
    problem = _problem(input, offset, gradWeight, settings)  # Only the weight's shape matters.
    grads: Any = _conv.deform_conv2d_backward(gradOutput, **problem, needs=("weight",))
    gradWeight.add_(grads.weight, alpha=settings["scale"])


def _as_read(tensor: Tensor, output: Tensor) -> Tensor:
    """mmcv reads each image's offsets and mask as if they had the output's size.

    DyHead passes those of a larger level, and its checkpoints were trained on what results.
    """
    shape = (tensor.shape[1], *output.shape[2:])
    count = shape[0] * shape[1] * shape[2]
    if tensor.shape[1:].numel() <= count:
        return tensor
    return torch.unflatten(tensor.flatten(1)[:, :count], 1, shape)


@_exported(_V2)
def modulated_deform_conv_forward(
    input: Tensor, weight: Tensor, bias: Tensor, ones: Tensor, offset: Tensor, mask: Tensor,
    output: Tensor, columns: Tensor, settings: Settings,
) -> None:  # fmt: skip
    problem = _problem(input, _as_read(offset, output), weight, settings)
    problem.update(mask=_as_read(mask, output), bias=bias if settings["with_bias"] else None)
    output.copy_(_conv.deform_conv2d(**problem))


@_exported(_V2)
def modulated_deform_conv_backward(
    input: Tensor, weight: Tensor, bias: Tensor, ones: Tensor, offset: Tensor, mask: Tensor,
    columns: Tensor, grad_input: Tensor, grad_weight: Tensor, grad_bias: Tensor,
    grad_offset: Tensor, grad_mask: Tensor, grad_output: Tensor, settings: Settings,
) -> None:  # fmt: skip
    problem = _problem(input, _as_read(offset, grad_output), weight, settings)
    problem.update(mask=_as_read(mask, grad_output), bias=bias if settings["with_bias"] else None)
    grads: Any = _conv.deform_conv2d_backward(grad_output, **problem)
    _store((grad_input, grad_weight, grad_bias), (grads.input, grads.weight, grads.bias))
    for target, result in (grad_offset, grads.offset), (grad_mask, grads.mask):
        if result.shape != target.shape:
            unread = target.shape[1:].numel() - result.shape[1:].numel()
            result = torch.nn.functional.pad(result.flatten(1), (0, unread)).view(target.shape)
        target.copy_(result)


@_exported("im2col_step")
def ms_deform_attn_forward(
    value: Tensor, value_spatial_shapes: Tensor, value_level_start_index: Tensor,
    sampling_locations: Tensor, attention_weights: Tensor, settings: Settings,
) -> Tensor:  # fmt: skip
    levels = value_spatial_shapes, value_level_start_index
    return _attention.ms_deform_attn(
        value, *levels, sampling_locations, attention_weights, **ZERO_SLOPE
    )


@_exported("im2col_step")
def ms_deform_attn_backward(
    value: Tensor, value_spatial_shapes: Tensor, value_level_start_index: Tensor,
    sampling_locations: Tensor, attention_weights: Tensor, grad_output: Tensor, grad_value: Tensor,
    grad_sampling_loc: Tensor, grad_attn_weight: Tensor, settings: Settings,
) -> None:  # fmt: skip
    grads = _attention.ms_deform_attn_backward(
        grad_output, value, value_spatial_shapes, value_level_start_index, sampling_locations,
        attention_weights, **ZERO_SLOPE,
    )  # fmt: skip
    _store((grad_value, grad_sampling_loc, grad_attn_weight), grads)
