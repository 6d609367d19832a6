"""What the backward functions return, for arrays and for tensors.

Each entry has the shape and type of its operand, or is None if it was not computed.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ._errors import ArgumentError

Needs = Collection[str] | None


class DeformConvGradients(NamedTuple):
    """The gradients of deformable convolution."""

    input: Any = None
    offset: Any = None
    weight: Any = None
    bias: Any = None
    mask: Any = None


class Dcnv3Gradients(NamedTuple):
    """The gradients of DCNv3."""

    input: Any = None
    offset: Any = None
    mask: Any = None


class Dcnv4Gradients(NamedTuple):
    """The gradients of DCNv4."""

    input: Any = None
    offset_mask: Any = None


class DeformAttnGradients(NamedTuple):
    """The gradients of multi-scale deformable attention."""

    value: Any = None
    sampling_locations: Any = None
    attention_weights: Any = None


class FusedDeformAttnGradients(NamedTuple):
    """The gradients of attention from offsets and logits."""

    value: Any = None
    sampling_offsets: Any = None
    attention_logits: Any = None
    reference_points: Any = None


def needed(needs: Needs, operands: Mapping[str, Any]) -> list[bool]:
    """For each operand, whether `needs` asks for its gradient. None asks for all that are given."""
    given = [name for name, operand in operands.items() if operand is not None]
    names = given if needs is None else [needs] if isinstance(needs, str) else list(needs)
    for name in names:
        if name not in given:
            raise ArgumentError(f"needs has {name!r}, but the operands given are {given}")
    return [name in names for name in operands]
