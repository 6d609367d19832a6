"""The DCNv4 package: its extension, or all of it, since it cannot be imported without NVIDIA."""

import functools
import sys
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .. import _attention, _dcn
from . import _dcnv4_layers, _imports
from ._changes import Changes
from ._dcn_functions import ZERO_SLOPE
from ._routing import cuda_only

_DCN = [
    "input", "offset_mask", "kernel_h", "kernel_w", "stride_h", "stride_w", "pad_h", "pad_w",
    "dilation_h", "dilation_w", "group", "group_channels", "offset_scale", "im2col_step",
]  # fmt: skip
_FLASH = ["value", "spatial_shapes", "level_start_index", "sampling_loc_attn"]
_TUNING = ["d_stride", "block_thread"]


def dcnv4_forward(*arguments: Any) -> Any:
    *common, remove_center, _, _, softmax = arguments
    if softmax:
        return NotImplemented
    return _dcn.dcnv4(*[*common, remove_center], **ZERO_SLOPE)


def dcnv4_backward(*arguments: Any) -> Any:
    *common, grad_output, remove_center, _, _, softmax = arguments
    if softmax:
        return NotImplemented
    gradients = _dcn.dcnv4_backward(grad_output, *[*common, remove_center], **ZERO_SLOPE)
    return list(gradients)


def flash_deform_attn_forward(*arguments: Any) -> Tensor:
    return _dcnv4_layers.FlashDeformAttnFunction.apply(*arguments[:6])


def flash_deform_attn_backward(*arguments: Any) -> list[Any]:
    value, shapes, starts, packed, grad_output, _, points = arguments[:7]
    locations, weights = _dcnv4_layers.unpack(packed, len(shapes), points)
    grads: Any = _attention.ms_deform_attn_backward(
        grad_output, value, shapes, starts, locations, weights, **ZERO_SLOPE
    )
    weighted = grads.attention_weights * weights
    grad_logits = weighted - weights * weighted.sum((-2, -1), keepdim=True)
    parts = grads.sampling_locations.flatten(-3), grad_logits.flatten(-2)
    return [grads.value, torch.cat(parts, -1).to(packed.dtype).view(packed.shape)]


_EXTENSION = {
    dcnv4_forward: [*_DCN, "remove_center", *_TUNING, "softmax"],
    dcnv4_backward: [*_DCN, "grad_output", "remove_center", *_TUNING, "softmax"],
    flash_deform_attn_forward: [*_FLASH, "im2col_step", "K", *_TUNING],
    flash_deform_attn_backward: [*_FLASH, "grad_output", "im2col_step", "K", *_TUNING],
}


def _without_original(function: Any) -> Any:
    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if (result := function(*arguments)) is NotImplemented:
            raise NotImplementedError(f"cldeform does not provide {function.__name__} with softmax")
        return result

    return call


def _stand_in(package: Any) -> None:
    def add(name: str, *contents: Any) -> None:
        module = sys.modules[name] = _imports.new_module(name, is_package=True)
        vars(module).update({content.__name__: content for content in contents})
        parent, _, last = name.rpartition(".")
        setattr(sys.modules[parent], last, module)

    layers = _dcnv4_layers
    functions = layers.DCNv4Function, layers.FlashDeformAttnFunction
    modules = layers.DCNv4, layers.FlashDeformAttn
    package.__path__ = []
    vars(package).update({content.__name__: content for content in (*functions, *modules)})
    add("DCNv4.ext", *map(_without_original, _EXTENSION))
    add("DCNv4.functions", *functions)
    add("DCNv4.modules", *modules)
    for content in *functions, *modules:
        add(content.__module__, content)
    package.modules.dcnv4.CenterFeatureScaleModule = layers.CenterFeatureScaleModule


def install(changes: Changes) -> None:
    def apply(package: ModuleType) -> None:
        if extension := changes.find(package, "ext"):
            for ours, names in _EXTENSION.items():
                changes.replace(
                    extension, ours.__name__, ours, parameters=names, has_kernel=cuda_only
                )

    changes.on_import("DCNv4", apply, _stand_in)
