"""OpenMMLab's mmcv: its compiled extension, which mmcv-lite lacks, and its attention layer."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from . import _fusion, _grid_sample, _mmcv_extension, _mmcv_lite
from ._changes import Changes


def _layer_forward(
    operator: _fusion.Operator,
    layer: Any,
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    identity: Tensor | None = None,
    query_pos: Tensor | None = None,
    key_padding_mask: Tensor | None = None,
    reference_points: Any = None,
    spatial_shapes: Any = None,
    *rest: Any,
    **named: Any,
) -> Any:
    if "residual" in named or _grid_sample.declines(spatial_shapes):  # An old name of `identity`.
        return NotImplemented
    source = query if value is None else value
    placed = query if query_pos is None else query + query_pos
    batch_axis = 0 if layer.batch_first else 1
    output, _ = _fusion.attend(
        layer, layer.num_heads, placed.transpose(0, batch_axis), source.transpose(0, batch_axis),
        key_padding_mask, reference_points, spatial_shapes, operator=operator,
        zero_slope=query.is_cuda,  # mmcv has a kernel there, and uses grid_sample on the CPU.
    )  # fmt: skip
    return layer.dropout(output.transpose(0, batch_axis)) + (
        query if identity is None else identity
    )


def _fuse(changes: Changes, layer_class: Any) -> None:
    sizes = _fusion.Trial
    trial = sizes(
        layer_class, num_heads=sizes.HEADS, num_levels=len(sizes.SHAPES), num_points=sizes.POINTS,
        batch_first=True, dropout=torch.sin,
    )  # fmt: skip
    plain = dict(query=trial.query, value=trial.source, spatial_shapes=trial.shapes)
    full = dict(plain, identity=-trial.query, query_pos=trial.position, key_padding_mask=trial.mask)
    _fusion.replace_forward(changes, trial, _layer_forward, [plain, full])


def install(changes: Changes) -> None:
    def apply(extension: ModuleType) -> None:
        has_cuda = extension.get_compiling_cuda_version() != "not available"

        def has_kernel(device_type: str) -> bool:
            return has_cuda if device_type == "cuda" else device_type in ("mlu", "musa", "npu")

        for name, ours in _mmcv_extension.FUNCTIONS.items():
            parameters = _mmcv_extension.PARAMETERS[name]
            changes.replace(extension, name, ours, parameters=parameters, has_kernel=has_kernel)

    def stand_in(extension: ModuleType) -> None:
        vars(extension).update(_mmcv_extension.FUNCTIONS, **_mmcv_lite.FUNCTIONS)
        vars(extension)["__getattr__"] = _mmcv_lite.missing

    def apply_to_attention(module: ModuleType) -> None:
        name = "multi_scale_deformable_attn_pytorch"
        if function := changes.routed(module, name, _grid_sample.attention):
            if layer_class := changes.find(module, "MultiScaleDeformableAttention"):
                _fuse(changes, layer_class)
            changes.set(module, name, function)

    changes.on_import("mmcv._ext", apply, stand_in)
    changes.on_import("mmcv.ops.multi_scale_deform_attn", apply_to_attention)
