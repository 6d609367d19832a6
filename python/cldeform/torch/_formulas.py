"""The sampling operators in PyTorch's own, each with the arguments of its schema.

They are slow and store every sample, but PyTorch can differentiate them to any order, transform
them with torch.func, and export them to ONNX. Sizes may be symbolic or traced, so nothing here
branches on one.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._window import sizes

_FAR = 2.0**30  # Outside every image. Infinite shifts stop here, and so have a fraction of 0.


def _wide(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def _count(length: Any, like: Tensor) -> Tensor:
    return torch.arange(length, device=like.device)


def _neighbours(origin: Any, shift: Tensor, size: Any, zero_slope: bool) -> list[Any]:
    """For the pixels before and after origin + shift: their index, weight, and if they exist."""
    shift = shift.clamp(-_FAR, _FAR)
    whole = shift.detach().floor()
    fraction = shift - whole
    before = whole + origin
    has_before = (before >= 0) & (before < size)
    has_after = (before >= -1) & (before < size - 1)
    if zero_slope:
        has_after = has_after & ((before >= 0) | (fraction > 0))
    index = torch.where(has_before | has_after, before, torch.zeros_like(before)).long()
    return [(index, 1 - fraction, has_before), (index + 1, fraction, has_after)]


def _sample(
    image: Tensor, axes: Sequence[tuple[Any, Tensor, Any]], zero_slope: bool, start: Any = 0
) -> Tensor:
    """Interpolates `image` (N, pixels, G, D) at positions (N, Q, G, P), giving (N, Q, G, P, D).

    Each axis, slowest first, is a whole origin, a shift from it, and the image's size. These and
    `start`, the image's first pixel, broadcast to the positions' shape.
    """
    batch, pixels, groups, width = image.shape
    # Row 0 is what lies outside. A weight of 0 on a real pixel would let a NaN through.
    rows = _wide(image).flatten(0, 2)
    rows = torch.cat([rows.new_zeros((1, width)), rows])
    first_pixel = _count(batch, image)[:, None, None, None] * pixels + start
    group = _count(groups, image)[:, None]
    samples: Any = 0
    for corner in itertools.product(*(_neighbours(*axis, zero_slope) for axis in axes)):
        pixel, weight, exists = corner[0]
        for (index, factor, is_inside), (_, _, size) in zip(corner[1:], axes[1:], strict=True):
            pixel, weight, exists = pixel * size + index, weight * factor, exists & is_inside
        row = ((first_pixel + pixel) * groups + group + 1) * exists.long()
        values = rows.index_select(0, row.flatten()).reshape(*row.shape, width)
        samples = samples + values * weight.unsqueeze(-1)
    return samples  # type: ignore[no-any-return]


def _aggregate(samples: Tensor, weights: Tensor) -> Tensor:
    """From (N, Q, G, P, D) and (N, Q, G, P) to (N, Q, G * D)."""
    return (samples * weights.unsqueeze(-1)).sum(3).flatten(2)


def _coordinates(shape: Sequence[Any], like: Tensor) -> list[Tensor]:
    """For each axis, the coordinate of every element of `shape`, in row-major order."""
    grids = torch.meshgrid(*(_count(size, like) for size in shape), indexing="ij")
    return [grid.flatten() for grid in grids]


def deform_conv(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    mask: Tensor | None,
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    filters, group_channels, *kernel = (int(size) for size in weight.shape)
    rank, taps, channels = len(kernel), math.prod(kernel), int(input.shape[1])
    groups, offset_groups = channels // group_channels, int(offset.shape[1]) // (taps * rank)
    stride, dilation = sizes("stride", stride, rank), sizes("dilation", dilation, rank)
    padding = sizes("padding", padding, rank, lowest=0)

    def by_position(tensor: Tensor, *split: int) -> Tensor:
        rows = _wide(tensor).flatten(2).transpose(1, 2)
        return rows.reshape(rows.shape[0], rows.shape[1], offset_groups, *split)

    shifts = by_position(offset, taps, rank)
    outputs, tap = _coordinates(offset.shape[2:], input), _coordinates(kernel, input)
    axes = [
        (
            outputs[axis][:, None, None] * stride[axis]
            - padding[axis]
            + tap[axis] * dilation[axis],
            shifts[..., axis],
            input.shape[2 + axis],
        )
        for axis in range(rank)
    ]
    samples = _sample(by_position(input, channels // offset_groups), axes, zero_slope_at_minus_one)
    if mask is not None:
        samples = samples * by_position(mask, taps, 1)
    depth = group_channels * taps
    columns = samples.transpose(3, 4).reshape(samples.shape[0], samples.shape[1], groups, depth)
    output = _wide(weight).reshape(groups, filters // groups, depth) @ columns.permute(0, 2, 3, 1)
    output = output.flatten(1, 2)
    if bias is not None:
        output = output + bias[:, None]
    return output.reshape(input.shape[0], filters, *offset.shape[2:]).to(input.dtype)


def dcnv3(
    input: Tensor,
    offset: Tensor,
    mask: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    group: int,
    group_channels: int,
    offset_scale: float,
    remove_center: int,
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    kernel, stride = sizes("kernel_size", kernel_size, 2), sizes("stride", stride, 2)
    padding, dilation = sizes("padding", padding, 2, lowest=0), sizes("dilation", dilation, 2)
    taps = [(row, column) for column in range(kernel[1]) for row in range(kernel[0])]
    if remove_center:
        del taps[len(taps) // 2]

    def by_position(tensor: Tensor, *split: int) -> Tensor:
        rows = _wide(tensor).flatten(1, 2)
        return rows.reshape(rows.shape[0], rows.shape[1], group, *split)

    shifts, outputs = by_position(offset, len(taps), 2), _coordinates(offset.shape[1:3], input)
    axes = []
    for axis in range(2):
        centre = dilation[axis] * (kernel[axis] - 1) // 2
        spread = torch.tensor([tap[axis] for tap in taps], device=input.device) * dilation[axis]
        origin = outputs[axis][:, None, None] * stride[axis] - padding[axis] + centre
        shift = offset_scale * (spread - centre + shifts[..., 1 - axis])
        axes.append((origin, shift, input.shape[1 + axis]))
    samples = _sample(by_position(input, group_channels), axes, zero_slope_at_minus_one)
    output = _aggregate(samples, by_position(mask, len(taps)))
    return output.reshape(*offset.shape[:3], group * group_channels).to(input.dtype)


def dcnv4(input: Tensor, offset_mask: Tensor, *settings: Any) -> Tensor:
    kernel_size, _, _, _, group, _, _, remove_center = settings[:8]
    points = math.prod(sizes("kernel_size", kernel_size, 2)) - bool(remove_center)
    packed = offset_mask[..., : 3 * group * points]
    packed = packed.reshape(*packed.shape[:3], group, 3 * points)
    offset, mask = packed[..., : 2 * points], packed[..., 2 * points :]
    return dcnv3(input, offset.flatten(3), mask.flatten(3), *settings)


def _shape_table(level_shapes: Sequence[Any], like: Tensor) -> Tensor:
    zero = like.new_zeros((), dtype=torch.int64)
    return torch.stack([zero + size for size in level_shapes]).reshape(-1, 2)


def _by_point(level_points: Sequence[int], *operands: Tensor) -> tuple[Any, ...]:
    """Each point's level, and its level's count of points; then the operands with one such axis."""
    if not level_points:
        level_points = [int(operands[0].shape[4])] * int(operands[0].shape[3])
        operands = tuple(operand.flatten(3, 4) for operand in operands)
    table = [(level, count) for level, count in enumerate(level_points) for _ in range(count)]
    return *torch.tensor(table, device=operands[0].device).unbind(1), *map(_wide, operands)


def _attend(
    value: Tensor,
    shapes: Tensor,
    level: Tensor,
    locations: Tensor,
    weights: Tensor,
    zero_slope: bool,
) -> Tensor:
    areas = shapes[:, 0] * shapes[:, 1]
    columns = areas.cumsum(0) - areas, shapes[:, 0], shapes[:, 1]
    start, height, width = (column.index_select(0, level) for column in columns)
    axes = [
        (0, locations[..., 1] * height - 0.5, height),
        (0, locations[..., 0] * width - 0.5, width),
    ]
    return _aggregate(_sample(value, axes, zero_slope, start), weights).to(value.dtype)


def ms_deform_attn(
    value: Tensor,
    spatial_shapes: Tensor,
    level_start_index: object,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    level_points: Sequence[int] = (),
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    shapes = spatial_shapes.to(value.device, torch.int64)
    level, _, locations, weights = _by_point(level_points, sampling_locations, attention_weights)
    return _attend(value, shapes, level, locations, weights, zero_slope_at_minus_one)


def fused_ms_deform_attn(
    value: Tensor,
    spatial_shapes: Tensor,
    level_start_index: object,
    sampling_offsets: Tensor,
    attention_logits: Tensor,
    reference_points: Tensor,
    level_points: Sequence[int] = (),
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    shapes = spatial_shapes.to(value.device, torch.int64)
    level, count, offsets, logits = _by_point(level_points, sampling_offsets, attention_logits)
    references = _wide(reference_points).index_select(2, level).unsqueeze(2)
    if int(references.shape[-1]) == 2:
        offsets = offsets / shapes.flip(1).index_select(0, level)
    else:
        offsets = offsets * references[..., 2:] / (2 * count[:, None])
    locations, weights = references[..., :2] + offsets, logits.softmax(-1)
    return _attend(value, shapes, level, locations, weights, zero_slope_at_minus_one)


def deform_attn(value: Tensor, level_shapes: Sequence[Any], *rest: Any) -> Tensor:
    return ms_deform_attn(value, _shape_table(level_shapes, value), *rest)


def fused_deform_attn(value: Tensor, level_shapes: Sequence[Any], *rest: Any) -> Tensor:
    return fused_ms_deform_attn(value, _shape_table(level_shapes, value), *rest)
