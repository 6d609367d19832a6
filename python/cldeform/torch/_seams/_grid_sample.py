"""Replaces the attention that several libraries build from grid_sample."""

from typing import Any

from torch import Tensor

from .. import _compat
from .._attention import ms_deform_attn
from ._routing import is_exporting

_MOST_LEVELS = 16


def declines(shapes: Any) -> bool:
    return is_exporting() or len(shapes) > _MOST_LEVELS


def attend(
    value: Tensor,
    shapes: Any,
    locations: Tensor,
    weights: Tensor,
    level_points: list[int] | None = None,
) -> Any:
    # PyTorch's operators also broadcast, reshape and promote.
    has_one_type = value.dtype == locations.dtype == weights.dtype
    is_usual = weights.shape == locations.shape[:-1] and (
        has_one_type or _compat.is_autocast_enabled(value)
    )
    if declines(shapes) or not is_usual:
        return NotImplemented
    return ms_deform_attn(value, shapes, None, locations, weights, level_points=level_points)


def attention(
    value: Tensor, value_spatial_shapes: Any, sampling_locations: Tensor, attention_weights: Tensor
) -> Any:
    """Has the parameters of Deformable DETR's reference function."""
    return attend(value, value_spatial_shapes, sampling_locations, attention_weights)
