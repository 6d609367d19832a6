"""Lets FlopCounterMode count our operators.

Like PyTorch, this counts 2 for each multiply-add of a product or a weighted sum, and nothing for
interpolation. The functions get their operator's arguments, with shapes in place of tensors.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._window import sizes
from . import _attention, _compat, _conv, _dcn  # noqa: F401  # They define the operators.

Shape = Sequence[int]


def _conv_flops(input: Shape, offset: Shape, weight: Shape, *_: Any) -> int:
    return 2 * input[0] * math.prod(offset[2:]) * math.prod(weight)


def _dcnv3_flops(input: Shape, _offset: Shape, mask: Shape, *settings: Any) -> int:
    group_channels: int = settings[5]
    return 2 * math.prod(mask) * group_channels


def _dcnv4_flops(input: Shape, offset_mask: Shape, kernel_size: Shape, *settings: Any) -> int:
    points = math.prod(sizes("kernel_size", kernel_size, 2)) - bool(settings[6])
    return 2 * math.prod(offset_mask[:3]) * points * input[3]


def _attention_flops(
    value: Shape, _shapes: Any, _starts: Any, _: Any, weights: Shape, *__: Any
) -> int:
    return 2 * math.prod(weights) * value[3]


def _conv_products(needs: Sequence[bool]) -> int:
    """One gives the weight's gradient, and another those of the input, offset and mask."""
    input, offset, weight, _bias, mask = needs
    return weight + (input or offset or mask)


def _aggregation_products(needs: Sequence[bool]) -> int:
    """One gives the data's gradient, and another all the rest."""
    return needs[0] + any(needs[1:])


def _register(name: str, flops: Callable[..., int], products: Callable[..., int]) -> None:
    def forward(*arguments: Any, out_shape: object) -> int:
        return flops(*arguments)

    def backward(_grad: Shape, needs: Sequence[bool], *arguments: Any, out_shape: object) -> int:
        return products(needs) * flops(*arguments)

    _compat.register_flops(getattr(torch.ops.cldeform, name), forward)
    _compat.register_flops(getattr(torch.ops.cldeform, f"{name}_backward"), backward)


for _axes in 1, 2, 3:
    _register(f"deform_conv{_axes}d", _conv_flops, _conv_products)
_register("dcnv3", _dcnv3_flops, _aggregation_products)
_register("dcnv4", _dcnv4_flops, _aggregation_products)
for _name in "ms_deform_attn", "deform_attn":
    _register(_name, _attention_flops, _aggregation_products)
    _register(f"fused_{_name}", _attention_flops, _aggregation_products)
