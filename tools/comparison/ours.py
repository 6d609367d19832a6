"""A layer through the public functions of cldeform.torch."""

from typing import Any

import cldeform.torch

from .bench import Layer
from .formulas import Formula


def make_formula(layer: Layer, fused: bool) -> Formula:
    axes = len(layer.size)
    window = (layer.stride, layer.padding, layer.dilation)
    if layer.operator == "max-pool":
        pool = getattr(cldeform.torch, f"max_pool{axes}d")
        return lambda t: pool(t["input"], layer.kernel, *window, bool(layer.ceil))
    if layer.operator == "deform-attn":
        attend: Any = (
            cldeform.torch.fused_ms_deform_attn if fused else cldeform.torch.ms_deform_attn
        )
        points = ("offset", "mask", "references")[: 3 if fused else 2]
        return lambda t: attend(t["input"], layer.levels, None, *map(t.get, points))
    if layer.operator == "dcn":
        sizes = [size for pair in (layer.kernel, *window) for size in pair]
        settings = (*sizes, layer.groups, layer.c // layer.groups, layer.offset_scale)
        dcn = getattr(cldeform.torch, f"dcnv{layer.version}")
        names = ("input", "offset", "mask")[: 2 if layer.version == 4 else 3]
        return lambda t: dcn(*map(t.get, names), *settings, remove_center=layer.remove_center)
    conv = getattr(cldeform.torch, f"deform_conv{axes}d")
    return lambda t: conv(
        t["input"], t["offset"], t["weight"], t.get("bias"), *window, t.get("mask")
    )
