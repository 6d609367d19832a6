"""Checks an operator's settings, and binds them into the object that the extension runs."""

from collections.abc import Iterable, Sequence
from typing import Any

from ._errors import ArgumentError
from ._library import native
from ._window import Padding, Size, integer, sizes, window


def deform_conv(
    axes: int, stride: Size, padding: Padding, dilation: Size, zero_slope: bool
) -> object:
    return native().deform_conv(axes, window(axes, stride, padding, dilation), zero_slope)


def max_pool(
    axes: int,
    kernel_size: Size,
    stride: Size | None,
    padding: Padding,
    dilation: Size,
    ceil_mode: bool,
) -> object:
    kernel = sizes("kernel_size", kernel_size, axes)
    sliding = window(axes, kernel if stride is None else stride, padding, dilation)
    return native().max_pool(axes, kernel, sliding, ceil_mode)


def dcn(
    packed: bool,
    kernel_size: Size,
    stride: Size,
    padding: Padding,
    dilation: Size,
    groups: int,
    offset_scale: float,
    remove_center: bool,
    zero_slope: bool,
) -> object:
    if offset_scale == 0:
        raise ArgumentError("offset_scale must not be 0")
    kernel, sliding = sizes("kernel size", kernel_size, 2), window(2, stride, padding, dilation)
    groups = integer("the number of groups", groups, lowest=1)
    return native().dcn(kernel, sliding, groups, offset_scale, remove_center, packed, zero_slope)


def flat_level_shapes(spatial_shapes: Iterable[Any]) -> list[Any]:
    """Height and width of each level in turn, from pairs of them."""
    flat = []
    for pair in spatial_shapes:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ArgumentError(
                f"spatial_shapes must hold a (height, width) pair for each level, but has {pair!r}"
            )
        flat += [pair[0], pair[1]]
    return flat


def deform_attn(
    fused: bool,
    shapes: Sequence[int],
    starts: Sequence[int],
    points: Sequence[int],
    zero_slope: bool,
) -> object:
    """`shapes` is flat. `starts` and `points` may be empty."""
    lists = {"spatial_shapes": shapes, "level_start_index": starts, "level_points": points}
    for name, entries in lists.items():
        expected = len(shapes) // 2 * (2 if name == "spatial_shapes" else 1)
        if len(entries) not in (0, expected):
            raise ArgumentError(
                f"{name} must have {expected} entries for {len(shapes) // 2} levels, but is "
                f"{list(entries)}"
            )
    checked = (tuple(integer(name, n, lowest=0) for n in lists[name]) for name in lists)
    return native().deform_attn(*checked, fused, zero_slope)
