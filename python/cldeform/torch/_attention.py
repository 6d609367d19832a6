"""Multi-scale deformable attention, with the arguments of Deformable DETR's function."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .. import _operators
from .._gradients import DeformAttnGradients, FusedDeformAttnGradients, Needs
from . import _formulas, _levels
from ._sampling import SamplingOp
from ._settings import as_list, remembered

# TorchScript reads the annotations, and takes the levels only as tensors.
if TYPE_CHECKING:
    _Levels = Any
else:
    _Levels = Tensor

_bind_settings = remembered(_operators.deform_attn)


def _symbolic_shape(value: Tensor, _shapes: Any, _starts: Any, points: Tensor, *_: Any) -> Any:
    return value.shape[0], points.shape[1], value.shape[2] * value.shape[3]


class _Attention:
    """Two operators: one takes the levels in tensors, and the other in flat lists."""

    def __init__(self, *, fused: bool) -> None:
        self._fused = fused
        self._on_tensors = self._register(
            "ms_deform_attn",
            "Tensor spatial_shapes, Tensor? level_start_index",
            bind=lambda value, shapes, starts, *rest: self._bind(
                value, *_levels.read(shapes, starts), *rest
            ),
            read_on_host=("spatial_shapes", "level_start_index"),
        )
        # `level_shapes` has each level's height and width in turn. `level_starts` may be empty.
        self._on_lists = self._register(
            "deform_attn", "SymInt[] level_shapes, SymInt[] level_starts", bind=self._bind
        )

    def _register(self, name: str, levels: str, **options: Any) -> SamplingOp:
        name = f"fused_{name}" if self._fused else name
        value, *others = (FusedDeformAttnGradients if self._fused else DeformAttnGradients)._fields
        return SamplingOp(
            name,
            f"Tensor {value}, {levels}, {', '.join(f'Tensor {other}' for other in others)}, "
            "int[] level_points=[], bool zero_slope_at_minus_one=False",
            operands={0: value, **dict(enumerate(others, 3))},
            symbolic_shape=_symbolic_shape,
            formula=getattr(_formulas, name),
            to_onnx=getattr(_formulas, name),
            **options,
        )

    def _bind(self, _value: Tensor, shapes: list[int], starts: list[int], *rest: Any) -> object:
        return _bind_settings(self._fused, shapes, starts, *rest[-2:])

    def choose(self, shapes: Any, starts: Any) -> tuple[SamplingOp, Any, Any]:
        """The operator that suits these levels, and its two arguments for them."""
        if _levels.is_symbolic(shapes) or _levels.is_symbolic(starts):
            return self._on_tensors, *_levels.as_tensors(shapes, starts)
        return self._on_lists, *_levels.as_tuples(shapes, starts)


_PLAIN, _FUSED = _Attention(fused=False), _Attention(fused=True)


def ms_deform_attn(
    value: Tensor,
    spatial_shapes: _Levels,
    level_start_index: _Levels | None,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int = 64,
    level_points: list[int] | None = None,
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    """Q queries and M heads sample P points in each of L levels, and sum them with weights.

    Replaces MSDeformAttnFunction.apply.

    Args:
        value: (N, S, M, D): the levels one after another, each row-major.
        spatial_shapes: L pairs (height, width), in a list or in a tensor on any device.
        level_start_index: L integers likewise, which are checked against the shapes; or None.
        sampling_locations: (N, Q, M, L, P, 2) as (x, y), with 0 to 1 spanning the level.
        attention_weights: (N, Q, M, L, P), after any softmax.
        im2col_step: Has no effect: any batch size works.
        level_points: The points in each level. The axes L and P are then one axis of their sum.
        zero_slope_at_minus_one: A coordinate of exactly -1 pixel gets no gradient, as in mmcv.

    Returns:
        (N, Q, M * D).
    """
    points: list[int] = [] if level_points is None else as_list(level_points)
    samples = sampling_locations, attention_weights
    if torch.jit.is_scripting():
        output: Tensor = torch.ops.cldeform.ms_deform_attn(
            value, spatial_shapes, level_start_index, *samples, points, zero_slope_at_minus_one
        )
    else:
        op, shapes, starts = _PLAIN.choose(spatial_shapes, level_start_index)
        output = op((value, *samples), (shapes, starts, tuple(points), zero_slope_at_minus_one))
    return output


def ms_deform_attn_backward(
    grad_output: Tensor,
    value: Tensor,
    spatial_shapes: _Levels,
    level_start_index: _Levels | None,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int = 64,
    level_points: list[int] | None = None,
    zero_slope_at_minus_one: bool = False,
    *,
    needs: Needs = None,
) -> DeformAttnGradients:
    """The gradients of `ms_deform_attn` that `needs` names, by default all."""
    op, shapes, starts = _PLAIN.choose(spatial_shapes, level_start_index)
    settings = shapes, starts, () if level_points is None else level_points, zero_slope_at_minus_one
    operands = value, sampling_locations, attention_weights
    return DeformAttnGradients(*op.gradients(grad_output, needs, operands, settings))


def fused_ms_deform_attn(
    value: Tensor,
    spatial_shapes: _Levels,
    level_start_index: _Levels | None,
    sampling_offsets: Tensor,
    attention_logits: Tensor,
    reference_points: Tensor,
    level_points: list[int] | None = None,
    zero_slope_at_minus_one: bool = False,
) -> Tensor:
    """`ms_deform_attn`, with the arithmetic that a model does before it in the same kernel.

    The weights are the softmax of the logits over all points of a query and head. A location is
    `reference + offset / (width, height)` of its level or, with boxes,
    `centre + offset * size / (2 * P)`.

    Args:
        sampling_offsets: (N, Q, M, L, P, 2) as (x, y).
        attention_logits: (N, Q, M, L, P).
        reference_points: (N, Q, L, 2) as (x, y), or (N, Q, L, 4) with a box's width and height too.
    """
    points: list[int] = [] if level_points is None else as_list(level_points)
    samples = sampling_offsets, attention_logits, reference_points
    if torch.jit.is_scripting():
        output: Tensor = torch.ops.cldeform.fused_ms_deform_attn(
            value, spatial_shapes, level_start_index, *samples, points, zero_slope_at_minus_one
        )
    else:
        op, shapes, starts = _FUSED.choose(spatial_shapes, level_start_index)
        output = op((value, *samples), (shapes, starts, tuple(points), zero_slope_at_minus_one))
    return output


def fused_ms_deform_attn_backward(
    grad_output: Tensor,
    value: Tensor,
    spatial_shapes: _Levels,
    level_start_index: _Levels | None,
    sampling_offsets: Tensor,
    attention_logits: Tensor,
    reference_points: Tensor,
    level_points: list[int] | None = None,
    zero_slope_at_minus_one: bool = False,
    *,
    needs: Needs = None,
) -> FusedDeformAttnGradients:
    """The gradients of `fused_ms_deform_attn` that `needs` names, by default all."""
    op, shapes, starts = _FUSED.choose(spatial_shapes, level_start_index)
    settings = shapes, starts, () if level_points is None else level_points, zero_slope_at_minus_one
    operands = value, sampling_offsets, attention_logits, reference_points
    return FusedDeformAttnGradients(*op.gradients(grad_output, needs, operands, settings))
