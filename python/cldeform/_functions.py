"""The public functions on NumPy and PyOpenCL arrays."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from . import _operators
from ._arrays import Arrays, gather, given
from ._errors import ArgumentError
from ._gradients import (
    Dcnv3Gradients,
    Dcnv4Gradients,
    DeformAttnGradients,
    DeformConvGradients,
    FusedDeformAttnGradients,
    Needs,
    needed,
)
from ._window import Padding, Size, integer

Array = TypeVar("Array")
"""numpy.ndarray or pyopencl.array.Array."""

_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")


def with_axes(
    axes: int, function: Callable[Concatenate[int, _Rest], _Result]
) -> Callable[_Rest, _Result]:
    """Makes, for example, cldeform.max_pool2d_backward from max_pool_backward."""

    def bound(*args: _Rest.args, **kwargs: _Rest.kwargs) -> _Result:
        return function(axes, *args, **kwargs)

    stem, backward, _ = function.__name__.partition("_backward")
    bound.__name__ = bound.__qualname__ = f"{stem}{axes}d{backward}"
    bound.__module__, bound.__doc__ = "cldeform", function.__doc__
    bound.__dict__["__signature__"] = inspect.signature(functools.partial(function, axes))
    return bound


def _forward(operator: object, arrays: Arrays, names: Sequence[str], **launch: Any) -> Any:
    operands = [arrays[name] for name in names]
    output = arrays.new_output(operator, operands)
    arrays.run(operator, operands, output, **launch)
    return output


def _backward(
    operator: object, arrays: Arrays, names: Sequence[str], needs: Needs, **launch: Any
) -> list[Any]:
    operands = {name: arrays[name] for name in names}
    gradients = [
        arrays.new_result(array.shape, like=array) if need else None
        for array, need in zip(operands.values(), needed(needs, operands), strict=True)
    ]
    arrays.run(operator, list(operands.values()), arrays["grad_output"], gradients, **launch)
    return gradients


def deform_conv(
    axes: int,
    /,
    input: Array,
    offset: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    mask: Array | None = None,
    *,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    allow_tf32: bool = False,
    path: str | None = None,
) -> Array:
    """Deformable convolution over D spatial axes, with T kernel taps.

    Args:
        input: (N, C, in...).
        offset: (N, offset_groups * T * D, out...), with each tap's slowest axis first.
        weight: (K, C / groups, kernel...).
        bias: (K,).
        stride: One integer, or one for each axis.
        padding: One integer, or for each axis an integer or a (begin, end) pair.
        dilation: One integer, or one for each axis.
        mask: (N, offset_groups * T, out...).
        zero_slope_at_minus_one: A coordinate of exactly -1 gets no offset gradient, as in mmcv.
        deterministic: Give the same bits on every run.
        allow_tf32: Let products round float32 factors to 10 fraction bits.
        path: Run the path of this name, or fail.

    Returns:
        (N, K, out...), of the input's type, and channels-last if the input is.
    """
    operator = _operators.deform_conv(axes, stride, padding, dilation, zero_slope_at_minus_one)
    arrays = gather(input=input, offset=offset, weight=weight, **given(bias=bias, mask=mask))
    launch = dict(deterministic=deterministic, allow_tf32=allow_tf32, path=path)
    output: Array = _forward(operator, arrays, DeformConvGradients._fields, **launch)
    return output


def deform_conv_backward(
    axes: int,
    /,
    grad_output: Array,
    input: Array,
    offset: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    mask: Array | None = None,
    *,
    needs: Needs = None,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    allow_tf32: bool = False,
    path: str | None = None,
) -> DeformConvGradients:
    """The gradients of deformable convolution, from `grad_output` and the forward's arguments.

    `needs` names the operands whose gradients to compute, by default all that are given. The
    others cost nothing.
    """
    operator = _operators.deform_conv(axes, stride, padding, dilation, zero_slope_at_minus_one)
    optional = given(bias=bias, mask=mask)
    arrays = gather(input=input, offset=offset, weight=weight, grad_output=grad_output, **optional)
    launch = dict(deterministic=deterministic, allow_tf32=allow_tf32, path=path)
    names = DeformConvGradients._fields
    return DeformConvGradients(*_backward(operator, arrays, names, needs, **launch))


def max_pool(
    axes: int,
    /,
    input: Any,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    index_dtype: DTypeLike = np.int64,
    path: str | None = None,
) -> Any:
    """Max pooling, with PyTorch's rules for ties, NaN and the last window.

    Args:
        input: (N, C, in...), of a floating-point or integer type.
        kernel_size: One integer, or one for each axis.
        stride: Likewise; by default the kernel size.
        padding: One integer, or for each axis an integer or a (begin, end) pair.
        dilation: One integer, or one for each axis.
        ceil_mode: Keep a last, partial window.
        return_indices: Also return where each maximum lies, counted row-major in its channel.
        index_dtype: Any integer type that can count through one channel.
        path: Run the path of this name, or fail.

    Returns:
        The output (N, C, out...), or the pair of output and indices.
    """
    operator = _operators.max_pool(axes, kernel_size, stride, padding, dilation, ceil_mode)
    arrays = gather(input=input)
    output, indices = arrays.new_output(operator, [arrays["input"], None]), None
    if return_indices:
        index_type = np.dtype(index_dtype).newbyteorder("=")
        indices = arrays.new_result(output.shape, arrays["input"], index_type)
    arrays.run(operator, [arrays["input"], indices], output, path=path)
    return (output, indices) if return_indices else output


def max_pool_backward(
    axes: int,
    /,
    grad_output: Array,
    indices: Array,
    input_shape: Sequence[int],
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    *,
    path: str | None = None,
) -> Array:
    """The gradient of max pooling's input, from the forward's indices and window.

    `input_shape` is the whole shape (N, C, in...). The result has the same bits on every run.
    """
    operator = _operators.max_pool(axes, kernel_size, stride, padding, dilation, ceil_mode)
    arrays = gather(grad_output=grad_output, indices=indices)
    shape = tuple(integer("input_shape", size, lowest=0) for size in input_shape)
    if len(shape) != axes + 2:
        raise ArgumentError(f"input_shape must have {axes + 2} entries, but is {shape}")
    grad_input: Array = arrays.new_result(shape, like=arrays["grad_output"])
    operands = [None, arrays["indices"]]
    arrays.run(operator, operands, arrays["grad_output"], [grad_input, None], path=path)
    return grad_input


def dcnv3(
    input: Array,
    offset: Array,
    mask: Array,
    kernel_size: Size,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    offset_scale: float = 1.0,
    remove_center: bool = False,
    *,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    path: str | None = None,
) -> Array:
    """InternImage's grouped deformable aggregation, over G groups and P points.

    The points are ordered with the kernel's column slowest. Arguments that `deform_conv2d` has too
    mean the same.

    Args:
        input: (N, H, W, G * D).
        offset: (N, Ho, Wo, G * P * 2), with (dx, dy) for each point.
        mask: (N, Ho, Wo, G * P), after any softmax.
        offset_scale: Multiplies each point's distance from the window's centre. Not 0.
        remove_center: Drop the middle point of an odd kernel.

    Returns:
        (N, Ho, Wo, G * D).
    """
    settings = kernel_size, stride, padding, dilation, groups, offset_scale, remove_center
    operator = _operators.dcn(False, *settings, zero_slope_at_minus_one)
    arrays = gather(input=input, offset=offset, mask=mask)
    names = Dcnv3Gradients._fields
    output: Array = _forward(operator, arrays, names, deterministic=deterministic, path=path)
    return output


def dcnv3_backward(
    grad_output: Array,
    input: Array,
    offset: Array,
    mask: Array,
    kernel_size: Size,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    offset_scale: float = 1.0,
    remove_center: bool = False,
    *,
    needs: Needs = None,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    path: str | None = None,
) -> Dcnv3Gradients:
    """The gradients of `dcnv3` that `needs` names, by default all."""
    settings = kernel_size, stride, padding, dilation, groups, offset_scale, remove_center
    operator = _operators.dcn(False, *settings, zero_slope_at_minus_one)
    arrays = gather(input=input, offset=offset, mask=mask, grad_output=grad_output)
    names, launch = Dcnv3Gradients._fields, dict(deterministic=deterministic, path=path)
    return Dcnv3Gradients(*_backward(operator, arrays, names, needs, **launch))


def dcnv4(
    input: Array,
    offset_mask: Array,
    kernel_size: Size,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    offset_scale: float = 1.0,
    remove_center: bool = False,
    *,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    path: str | None = None,
) -> Array:
    """`dcnv3` with offsets and weights in one array.

    `offset_mask` is (N, Ho, Wo, at least 3 * G * P). Each group holds P pairs and then P weights.
    The tail is not read, and its gradient is zero.
    """
    settings = kernel_size, stride, padding, dilation, groups, offset_scale, remove_center
    operator = _operators.dcn(True, *settings, zero_slope_at_minus_one)
    arrays = gather(input=input, offset_mask=offset_mask)
    names = Dcnv4Gradients._fields
    output: Array = _forward(operator, arrays, names, deterministic=deterministic, path=path)
    return output


def dcnv4_backward(
    grad_output: Array,
    input: Array,
    offset_mask: Array,
    kernel_size: Size,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    offset_scale: float = 1.0,
    remove_center: bool = False,
    *,
    needs: Needs = None,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    path: str | None = None,
) -> Dcnv4Gradients:
    """The gradients of `dcnv4` that `needs` names, by default all."""
    settings = kernel_size, stride, padding, dilation, groups, offset_scale, remove_center
    operator = _operators.dcn(True, *settings, zero_slope_at_minus_one)
    arrays = gather(input=input, offset_mask=offset_mask, grad_output=grad_output)
    names, launch = Dcnv4Gradients._fields, dict(deterministic=deterministic, path=path)
    return Dcnv4Gradients(*_backward(operator, arrays, names, needs, **launch))


def _attention(fused: bool, shapes: Any, starts: Any, points: Any, zero_slope: bool) -> object:
    starts, points = ([] if entries is None else list(entries) for entries in (starts, points))
    return _operators.deform_attn(
        fused, _operators.flat_level_shapes(shapes), starts, points, zero_slope
    )


def ms_deform_attn(
    value: Array,
    spatial_shapes: Any,
    level_start_index: Any,
    sampling_locations: Array,
    attention_weights: Array,
    *,
    level_points: Sequence[int] | None = None,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    path: str | None = None,
) -> Array:
    """Q queries and M heads sample P points in each of L levels, and sum them with weights.

    Args:
        value: (N, S, M, D): the levels one after another, each row-major.
        spatial_shapes: L pairs (height, width), in a list or a NumPy array.
        level_start_index: L integers, which are checked against the shapes; or None.
        sampling_locations: (N, Q, M, L, P, 2) as (x, y), with 0 to 1 spanning the level.
        attention_weights: (N, Q, M, L, P), after any softmax.
        level_points: The points in each level. The axes L and P are then one axis of their sum.

    Returns:
        (N, Q, M * D).
    """
    operator = _attention(
        False, spatial_shapes, level_start_index, level_points, zero_slope_at_minus_one
    )
    arrays = gather(
        value=value, sampling_locations=sampling_locations, attention_weights=attention_weights
    )
    names = DeformAttnGradients._fields
    output: Array = _forward(operator, arrays, names, deterministic=deterministic, path=path)
    return output


def ms_deform_attn_backward(
    grad_output: Array,
    value: Array,
    spatial_shapes: Any,
    level_start_index: Any,
    sampling_locations: Array,
    attention_weights: Array,
    *,
    level_points: Sequence[int] | None = None,
    needs: Needs = None,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    path: str | None = None,
) -> DeformAttnGradients:
    """The gradients of `ms_deform_attn` that `needs` names, by default all."""
    operator = _attention(
        False, spatial_shapes, level_start_index, level_points, zero_slope_at_minus_one
    )
    arrays = gather(
        value=value,
        sampling_locations=sampling_locations,
        attention_weights=attention_weights,
        grad_output=grad_output,
    )
    names, launch = DeformAttnGradients._fields, dict(deterministic=deterministic, path=path)
    return DeformAttnGradients(*_backward(operator, arrays, names, needs, **launch))


def fused_ms_deform_attn(
    value: Array,
    spatial_shapes: Any,
    level_start_index: Any,
    sampling_offsets: Array,
    attention_logits: Array,
    reference_points: Array,
    *,
    level_points: Sequence[int] | None = None,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    path: str | None = None,
) -> Array:
    """`ms_deform_attn`, with the arithmetic that a model does before it in the same kernel.

    The weights are the softmax of the logits over all points of a query and head. A location is
    `reference + offset / (width, height)` of its level or, with boxes,
    `centre + offset * size / (2 * P)`.

    Args:
        sampling_offsets: (N, Q, M, L, P, 2) as (x, y).
        attention_logits: (N, Q, M, L, P).
        reference_points: (N, Q, L, 2) as (x, y), or (N, Q, L, 4) with a box's width and height too.
    """
    operator = _attention(
        True, spatial_shapes, level_start_index, level_points, zero_slope_at_minus_one
    )
    arrays = gather(
        value=value,
        sampling_offsets=sampling_offsets,
        attention_logits=attention_logits,
        reference_points=reference_points,
    )
    names = FusedDeformAttnGradients._fields
    output: Array = _forward(operator, arrays, names, deterministic=deterministic, path=path)
    return output


def fused_ms_deform_attn_backward(
    grad_output: Array,
    value: Array,
    spatial_shapes: Any,
    level_start_index: Any,
    sampling_offsets: Array,
    attention_logits: Array,
    reference_points: Array,
    *,
    level_points: Sequence[int] | None = None,
    needs: Needs = None,
    zero_slope_at_minus_one: bool = False,
    deterministic: bool = False,
    path: str | None = None,
) -> FusedDeformAttnGradients:
    """The gradients of `fused_ms_deform_attn` that `needs` names, by default all."""
    operator = _attention(
        True, spatial_shapes, level_start_index, level_points, zero_slope_at_minus_one
    )
    arrays = gather(
        value=value,
        sampling_offsets=sampling_offsets,
        attention_logits=attention_logits,
        reference_points=reference_points,
        grad_output=grad_output,
    )
    names, launch = FusedDeformAttnGradients._fields, dict(deterministic=deterministic, path=path)
    return FusedDeformAttnGradients(*_backward(operator, arrays, names, needs, **launch))
