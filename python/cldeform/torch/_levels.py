"""Brings the shapes and starts of attention's levels from tensors to the host."""

import weakref
from typing import Any

import torch
from torch import Tensor

from .._errors import ArgumentError, Error
from . import _compat

# Reading from a device waits for its stream, so a tensor's entries are kept while it is unchanged.
# By its id: its state when it was read, its entries, and the reference that ends this record.
_known: dict[int, tuple[object, list[int], object]] = {}


def _state(tensor: Tensor) -> object:
    return _compat.version(tensor), tensor.data_ptr()


def _recall(tensor: Tensor) -> list[int] | None:
    if tensor.is_cpu:
        return tensor.flatten().tolist()
    state, entries, _ = _known.get(id(tensor), (None, None, None))
    return entries if state == _state(tensor) else None


def _remember(tensor: Tensor, entries: list[int]) -> None:
    if _compat.version(tensor) is not None:
        key, forget = id(tensor), _known.pop
        _known[key] = _state(tensor), entries, weakref.ref(tensor, lambda _: forget(key, None))


def _fetch(tensors: list[Tensor]) -> list[list[int]]:
    """With one wait for all of them."""
    if tensors[0].is_cuda and torch.cuda.is_current_stream_capturing():
        raise Error(
            "level shapes and starts cannot be read from the GPU while a CUDA graph is captured; "
            "pass them as lists or on the CPU, or use the same tensors in a call before the capture"
        )
    joined = torch.cat([tensor.flatten().to(tensors[0].device) for tensor in tensors]).cpu()
    found = [part.tolist() for part in joined.split([tensor.numel() for tensor in tensors])]
    for tensor, entries in zip(tensors, found, strict=True):
        _remember(tensor, entries)
    return found


def _check(name: str, tensor: Tensor, shape: tuple[int, ...], layout: str) -> None:
    if tensor.shape != shape or tensor.is_floating_point() or tensor.is_complex():
        raise ArgumentError(
            f"{name} must be integers of shape {layout}, but has type {tensor.dtype} and "
            f"shape {tuple(tensor.shape)}"
        )


def read(shapes: Tensor, starts: Tensor | None) -> tuple[list[int], list[int]]:
    """Both as flat lists. Absent starts give an empty one."""
    levels = shapes.shape[:1]
    _check("spatial_shapes", shapes, (*levels, 2), "(levels, 2)")
    tensors = [shapes]
    if starts is not None:
        _check("level_start_index", starts, levels, "(levels,)")
        tensors.append(starts)
    found: list[Any]
    if _compat.functorch_is_active():  # Its tensors give out only single values.
        found = [[int(entry) for entry in tensor.flatten()] for tensor in tensors]
    else:
        found = [_recall(tensor) for tensor in tensors]
    if None in found:
        found = _fetch(tensors)
    return found[0], found[1] if starts is not None else []
