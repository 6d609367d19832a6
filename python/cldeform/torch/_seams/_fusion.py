"""Runs a whole attention layer, with the softmax and the reference points inside the operator.

Every library's layer descends from Deformable DETR's, and has its four projections.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .. import _formulas
from .._attention import fused_ms_deform_attn
from ._changes import Changes, parameters_of

Operator = Callable[..., Tensor]


def attend(
    layer: Any,
    heads: int,
    query: Tensor,
    source: Tensor,
    is_padding: Tensor | None,
    references: Tensor,
    shapes: Any,
    *,
    zero_slope: bool,
    operator: Operator = fused_ms_deform_attn,
) -> tuple[Tensor, Tensor]:
    """The layer's output, and the logits of its weights as (N, Q, heads, levels, points)."""
    value = layer.value_proj(source)
    if is_padding is not None:
        value = torch.where(is_padding[..., None], 0, value)
    if query.is_cuda and torch.is_autocast_enabled():  # Or each projection makes and keeps a copy.
        query = query.to(value.dtype)
    logits = layer.attention_weights(query).unflatten(-1, (heads, len(shapes), -1))
    offsets = layer.sampling_offsets(query).view(*logits.shape, 2)
    if references.dtype != value.dtype:
        references = references.to(torch.promote_types(value.dtype, torch.float32))
    references = references.expand(*query.shape[:2], len(shapes), -1)
    value = value.unflatten(-1, (heads, -1))
    output = operator(
        value, shapes, None, offsets, logits, references, zero_slope_at_minus_one=zero_slope
    )
    return layer.output_proj(output), logits


class Trial:
    """A small layer and its inputs, to tell whether a library's forward still computes what we do.

    A signature says too little about so long a function. Nothing here runs on a device, or draws
    from PyTorch's global random numbers.
    """

    HEADS, POINTS, WIDTH = 2, 3, 8
    SHAPES = ((3, 4), (2, 2))

    def __init__(self, layer_class: type[nn.Module], **attributes: Any) -> None:
        self._generator = torch.Generator().manual_seed(0)
        self.layer = layer_class.__new__(layer_class)
        nn.Module.__init__(self.layer)
        samples = self.HEADS * len(self.SHAPES) * self.POINTS
        outputs = dict(value_proj=self.WIDTH, output_proj=self.WIDTH)
        for name, width in dict(
            outputs, sampling_offsets=2 * samples, attention_weights=samples
        ).items():
            attributes[name] = functools.partial(
                torch.matmul, other=self.draw(self.WIDTH, width) - 0.5
            )
        for name, value in attributes.items():
            setattr(self.layer, name, value)
        self.shapes = torch.tensor(self.SHAPES, device="cpu")
        self.query, self.position = self.draw(2, 2, 5, self.WIDTH)
        self.source = self.draw(2, int(self.shapes.prod(1).sum()), self.WIDTH)
        self.mask = self.draw(*self.source.shape[:2]) < 0.3

    def draw(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, dtype=torch.float64, device="cpu")

    def agrees(self, original: Any, ours: Any, cases: Sequence[Mapping[str, Any]]) -> bool:
        """Each case has keyword arguments for the forward, but for the reference points."""
        try:
            for named in cases:
                for coordinates in 2, 4:
                    references = self.draw(*self.query.shape[:2], len(self.SHAPES), coordinates)
                    arguments = dict(named, reference_points=references)
                    with torch.device("cpu"):
                        torch.testing.assert_close(
                            ours(_formula, self.layer, **arguments),
                            original(self.layer, **arguments),
                        )
        except Exception:  # The library's code is unknown, and may fail in any way.
            return False
        return True


def _formula(value: Tensor, shapes: Any, *rest: Any, **flags: bool) -> Tensor:
    return _formulas.fused_ms_deform_attn(value, torch.as_tensor(shapes), *rest)


def replace_forward(
    changes: Changes, trial: Trial, ours: Callable[..., Any], cases: Sequence[Mapping[str, Any]]
) -> None:
    """`ours` takes the operator, the layer, the forward's first parameters, and `*rest, **named`.

    Call this while the library's own attention is still in place.
    """
    layer_class = type(trial.layer)
    original = layer_class.forward
    found, first = parameters_of(original), parameters_of(ours)[2:-2]
    if found[1 : 1 + len(first)] != first:
        changes.leave(layer_class, "forward", f"it takes ({', '.join(found)})")
    elif not trial.agrees(original, ours, cases):
        changes.leave(layer_class, "forward", "it computes something else than it used to")
    else:
        fused = functools.partial(ours, fused_ms_deform_attn)
        changes.replace(layer_class, "forward", fused, parameters=found)
