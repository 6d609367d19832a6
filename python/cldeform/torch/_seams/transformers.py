"""The attention of Hugging Face's transformers. Each family of models has a copy of its own."""

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from torch import Tensor

from .. import _compat
from . import _fusion, _grid_sample
from ._changes import Changes, parameters_of

_CORE_CLASS = "MultiScaleDeformableAttention"
_FUNCTION_V2 = "multi_scale_deformable_attention_v2"
_STORED_V2 = "ms_deformable_attn_core"


def _core_forward(
    self: object,
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_spatial_shapes_list: Sequence[Sequence[int]],
    level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int,
) -> Any:
    # The list, unlike the tensor, is known without waiting for the GPU.
    shapes = value_spatial_shapes_list
    return _grid_sample.attend(value, shapes, sampling_locations, attention_weights)


def _attention_v2(
    value: Tensor,
    value_spatial_shapes: Any,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    num_points_list: list[int],
    method: str = "default",
) -> Any:
    if method != "default":
        return NotImplemented
    operands = sampling_locations, attention_weights
    return _grid_sample.attend(value, value_spatial_shapes, *operands, num_points_list)


def _layer_forward(core_class: Any) -> Callable[..., Any]:
    """Layers with a core mask the pixels that count, and the others those that do not."""

    def forward(
        operator: _fusion.Operator,
        layer: Any,
        hidden_states: Tensor,
        attention_mask: Tensor | None = None,
        encoder_hidden_states: Any = None,
        encoder_attention_mask: Tensor | None = None,
        position_embeddings: Tensor | None = None,
        reference_points: Any = None,
        *rest: Any,
        **named: Any,
    ) -> Any:
        shapes = named.get("spatial_shapes_list")
        if shapes is None or _grid_sample.declines(shapes):
            return NotImplemented
        if core_class:
            # Whoever has replaced or hooked the core expects it to be called.
            if type(layer.attn) is not core_class or _compat.is_customised(layer.attn):
                return NotImplemented
            attention_mask = None if attention_mask is None else ~attention_mask
        if position_embeddings is not None:
            hidden_states = hidden_states + position_embeddings
        output, logits = _fusion.attend(
            layer, layer.n_heads, hidden_states, encoder_hidden_states, attention_mask,
            reference_points, shapes, zero_slope=False, operator=operator,
        )  # fmt: skip
        # Only `output_attentions` uses the weights. They cost no memory and no backward otherwise.
        return output, logits.flatten(-2).softmax(-1).view(logits.shape)

    return forward


def _layer_class(changes: Changes, module: ModuleType) -> Any:
    names = [name for name in vars(module) if name.endswith("MultiscaleDeformableAttention")]
    return changes.find(module, names[0] if names else "*MultiscaleDeformableAttention")


def _fuse(changes: Changes, module: ModuleType, core_class: Any) -> None:
    if not (layer_class := _layer_class(changes, module)):
        return
    sizes = _fusion.Trial
    trial = sizes(
        layer_class, d_model=sizes.WIDTH, n_heads=sizes.HEADS, n_levels=len(sizes.SHAPES),
        n_points=sizes.POINTS, im2col_step=1, attn=core_class and core_class(),
    )  # fmt: skip
    plain: dict[str, Any] = dict(hidden_states=trial.query, encoder_hidden_states=trial.source)
    plain["spatial_shapes_list"] = sizes.SHAPES
    if "spatial_shapes" in parameters_of(layer_class.forward):
        plain["spatial_shapes"] = trial.shapes
    full = dict(plain, attention_mask=trial.mask, position_embeddings=trial.position)
    _fusion.replace_forward(changes, trial, _layer_forward(core_class), [plain, full])


def _patch_core(changes: Changes, module: ModuleType) -> None:
    core_class = changes.find(module, _CORE_CLASS)
    if core_class and (core := changes.routed(core_class, "forward", _core_forward)):
        _fuse(changes, module, core_class)
        changes.set(core_class, "forward", core)


def _patch_function(changes: Changes, module: ModuleType) -> None:
    name = "multi_scale_deformable_attention"
    if function := changes.routed(module, name, _grid_sample.attention):
        _fuse(changes, module, None)
        changes.set(module, name, function)


def _patch_v2(changes: Changes, module: ModuleType) -> None:
    changes.replace(module, _FUNCTION_V2, _attention_v2)


def _patch_stored_v2(changes: Changes, module: ModuleType) -> None:
    """These layers keep the function as an attribute. A property of their class outranks that."""
    function = changes.routed(module, _FUNCTION_V2, _attention_v2)
    if not (function and (layer_class := _layer_class(changes, module))):
        return
    original = vars(module)[_FUNCTION_V2]

    def read(layer: Any) -> Any:
        stored = layer.__dict__[_STORED_V2]
        return function if stored is original else stored

    def write(layer: Any, stored: Any) -> None:
        layer.__dict__[_STORED_V2] = stored

    changes.set(layer_class, _STORED_V2, property(read, write))


_FAMILIES = {
    _patch_core: "deformable_detr grounding_dino lw_detr mm_grounding_dino omdet_turbo "
    "pp_doclayout_v2 pp_doclayout_v3 pp_doclayout_v4 rf_detr rt_detr",
    _patch_function: "mask2former oneformer",
    _patch_v2: "rt_detr_v2",
    _patch_stored_v2: "d_fine deimv2",
}


def install(changes: Changes) -> None:
    for apply, families in _FAMILIES.items():
        for family in families.split():
            module = f"transformers.models.{family}.modeling_{family}"
            changes.on_import(module, functools.partial(apply, changes))
