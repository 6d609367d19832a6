"""Multi-scale deformable attention, with the arguments of Deformable DETR's function."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .. import _operators
from .._gradients import DeformAttnGradients, Needs
from . import _formulas, _levels, _onnx
from ._sampling import SamplingOp
from ._settings import as_list, remembered

# TorchScript reads the annotations, and takes the levels only as tensors.
if TYPE_CHECKING:
    _Levels = Any
else:
    _Levels = Tensor

_REST = (
    "Tensor sampling_locations, Tensor attention_weights, int[] level_points=[], "
    "bool zero_slope_at_minus_one=False"
)
_OPERANDS = {0: "value", 3: "sampling_locations", 4: "attention_weights"}

_bind_settings = remembered(_operators.deform_attn)


def _bind(_value: Tensor, shapes: list[int], starts: list[int], *rest: Any) -> object:
    return _bind_settings(shapes, starts, *rest[2:])


def _symbolic_shape(value: Tensor, _shapes: Any, _starts: Any, locations: Tensor, *_: Any) -> Any:
    return value.shape[0], locations.shape[1], value.shape[2] * value.shape[3]


_ON_TENSORS = SamplingOp(
    "ms_deform_attn",
    f"Tensor value, Tensor spatial_shapes, Tensor? level_start_index, {_REST}",
    operands=_OPERANDS,
    bind=lambda value, shapes, starts, *rest: _bind(value, *_levels.read(shapes, starts), *rest),
    symbolic_shape=_symbolic_shape,
    formula=_formulas.ms_deform_attn,
    to_onnx=_onnx.ms_deform_attn,
    read_on_host=("spatial_shapes", "level_start_index"),
)

# `level_shapes` has each level's height and width in turn, and `level_starts` may be empty.
_ON_LISTS = SamplingOp(
    "deform_attn",
    f"Tensor value, SymInt[] level_shapes, SymInt[] level_starts, {_REST}",
    operands=_OPERANDS,
    bind=_bind,
    symbolic_shape=_symbolic_shape,
    formula=_formulas.deform_attn,
    to_onnx=_onnx.deform_attn,
)


def _choose(shapes: Any, starts: Any) -> tuple[SamplingOp, Any, Any]:
    """The operator that suits these levels, and its two arguments for them."""
    if _levels.is_symbolic(shapes) or _levels.is_symbolic(starts):
        return _ON_TENSORS, *_levels.as_tensors(shapes, starts)
    return _ON_LISTS, *_levels.as_tuples(shapes, starts)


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
        op, shapes, starts = _choose(spatial_shapes, level_start_index)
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
    op, shapes, starts = _choose(spatial_shapes, level_start_index)
    settings = shapes, starts, () if level_points is None else level_points, zero_slope_at_minus_one
    operands = value, sampling_locations, attention_weights
    return DeformAttnGradients(*op.gradients(grad_output, needs, operands, settings))
