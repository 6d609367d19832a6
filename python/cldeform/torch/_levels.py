"""Converts the shapes and starts of attention's levels between tensors and lists."""

import weakref
from typing import Any

import torch
import torch.fx
from torch import Tensor

from .._errors import ArgumentError, Error
from .._operators import flat_level_shapes
from . import _compat
from ._settings import as_list

_TENSORS = (Tensor, torch.fx.Proxy)

# Reading from a device waits for its stream, so a tensor's entries are kept while it is unchanged.
# By its id: its state when it was read, its entries, and the reference that ends this record.
_known: dict[int, tuple[object, list[int], object]] = {}


def _state(tensor: Tensor) -> object:
    return _compat.version(tensor), tensor.data_ptr()


def _recall(tensor: Tensor) -> list[int] | None:
    state, entries, _ = _known.get(id(tensor), (None, None, None))
    return entries if state == _state(tensor) else None


def _remember(tensor: Tensor, entries: list[int]) -> None:
    if _compat.version(tensor) is not None:
        key, forget = id(tensor), _known.pop
        _known[key] = _state(tensor), entries, weakref.ref(tensor, lambda _: forget(key, None))


def _fetch(tensors: list[Tensor]) -> list[list[int]]:
    """With one wait for all of them."""
    if _compat.functorch_is_active():  # Its tensors give out only single values.
        return [[int(entry) for entry in tensor.flatten()] for tensor in tensors]
    if all(tensor.is_cpu for tensor in tensors):
        return [tensor.flatten().tolist() for tensor in tensors]
    if any(tensor.is_cuda for tensor in tensors) and torch.cuda.is_current_stream_capturing():
        raise Error(
            "level shapes and starts cannot be read from the GPU while a CUDA graph is captured; "
            "pass them as lists, or use the same tensors in an eager call before the capture"
        )
    joined = torch.cat([tensor.flatten().to(tensors[0].device) for tensor in tensors]).cpu()
    return [part.tolist() for part in joined.split([tensor.numel() for tensor in tensors])]


def _check(name: str, tensor: Tensor, shape: tuple[int, ...], layout: str) -> None:
    if tensor.shape != shape or tensor.is_floating_point() or tensor.is_complex():
        raise ArgumentError(
            f"{name} must be integers of shape {layout}, but has type {tensor.dtype} and "
            f"shape {tuple(tensor.shape)}"
        )


def _checked(shapes: Any, starts: Any) -> list[Tensor]:
    """Those of the two that are tensors."""
    if isinstance(shapes, Tensor):
        _check("spatial_shapes", shapes, (*shapes.shape[:1], 2), "(levels, 2)")
    if isinstance(starts, Tensor):
        _check("level_start_index", starts, (len(shapes),), "(levels,)")
    return [levels for levels in (shapes, starts) if isinstance(levels, Tensor)]


def read(shapes: Tensor, starts: Tensor | None) -> tuple[list[int], list[int]]:
    """Both as flat lists, read anew: compiled code rewrites its buffers and leaves no trace."""
    found = _fetch(_checked(shapes, starts))
    return found[0], [] if starts is None else found[1]


def _recall_both(shapes: Any, starts: Any) -> list[Any]:
    """For eager calls: each of the two as a flat list if it is a tensor, and otherwise None."""
    tensors = _checked(shapes, starts)
    found = {id(t): t.flatten().tolist() if t.is_cpu else _recall(t) for t in tensors}
    if unknown := [tensor for tensor in tensors if found[id(tensor)] is None]:
        for tensor, entries in zip(unknown, _fetch(unknown), strict=True):
            found[id(tensor)] = entries
            _remember(tensor, entries)
    return [found.get(id(shapes)), found.get(id(starts))]


def is_symbolic(levels: Any) -> bool:
    """Whether this is a tensor whose present values must not be built into the call."""
    return isinstance(levels, _TENSORS) and bool(
        _compat.may_be_traced() or type(levels) not in _compat.PLAIN_TYPES or levels.is_meta
    )


def as_tensors(shapes: Any, starts: Any) -> tuple[Any, Any]:
    if not isinstance(shapes, _TENSORS):
        shapes = torch.tensor(flat_level_shapes(shapes), device="cpu").view(-1, 2)
    if not (starts is None or isinstance(starts, _TENSORS)):
        starts = torch.tensor(as_list(starts), device="cpu")
    return shapes, starts


def as_tuples(shapes: Any, starts: Any) -> tuple[Any, Any]:
    """The shapes are flat, and absent starts empty."""
    flat = None if isinstance(shapes, Tensor) else flat_level_shapes(shapes)
    if flat is None or isinstance(starts, Tensor):
        read_shapes, read_starts = _recall_both(shapes, starts)
        flat, starts = flat or read_shapes or [], read_starts or starts
    return tuple(flat), () if starts is None else tuple(as_list(starts))
