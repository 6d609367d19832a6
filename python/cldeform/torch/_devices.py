"""Runs an operator where its tensors are, under PyTorch's global settings."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _context, _log
from .._errors import Error, UnsupportedError
from .._layout import is_scattered
from .._library import native
from . import _compat

Tensors = Sequence[Tensor | None]


@functools.cache
def _type_code(dtype: torch.dtype) -> object:
    name = str(dtype).removeprefix("torch.")
    return native().TYPE_CODES.get(name, name)


def _views(tensors: Tensors) -> list[object]:
    return [
        None if t is None else (_type_code(t.dtype), t.shape, t.stride(), t.data_ptr())
        for t in tensors
    ]


def _call(
    operator: object, operands: Tensors, output: Tensor, gradients: Tensors | None
) -> tuple[object, ...]:
    dtype = output.dtype
    return (
        operator,
        _views(operands),
        (_type_code(dtype), output.shape, output.stride(), output.data_ptr()),
        None if gradients is None else _views(gradients),
        torch.are_deterministic_algorithms_enabled(),
        dtype is torch.float32 and _compat.allows_tf32(),
        None,
    )


class _CudaDevice:
    """Scratch comes from PyTorch's allocator, which follows streams and graph captures."""

    def __init__(self, device: torch.device) -> None:
        self._index = device.index
        self._context = _context.cuda_context(device.index)
        self._allocate = functools.partial(torch.empty, dtype=torch.uint8, device=device)

    def run(self, call: tuple[object, ...]) -> None:
        stream = _compat.current_stream(self._index)
        try:
            native().run_on_stream(self._context.handle, call, stream, self._allocate)
        finally:
            _log.clear_progress()


@functools.cache
def _accelerator(device: torch.device) -> _CudaDevice | str:
    """What works on this device's memory, or why nothing can."""
    if device.type != "cuda" or torch.version.hip:
        return f"only NVIDIA's GPUs can be used in place, and {device} is not one"
    try:
        return _CudaDevice(device)
    except Error as error:
        return str(error)


@_compat.constant_while_compiling
def _why_not_on(device: torch.device) -> str | None:
    found = None if device.type in ("cpu", "meta") else _accelerator(device)
    return found if isinstance(found, str) else None


def why_not_in_place(data: Tensor) -> str | None:
    """Why calls on this tensor's device go through host memory, or None if they do not."""
    return _why_not_on(data.device)


@functools.lru_cache(maxsize=64)
def _warn_once(device: torch.device, reason: str) -> None:
    _log.logger.warning("tensors on %s are copied through the host: %s", device, reason)


def _host_twin(tensor: Tensor) -> Tensor:
    return torch.empty_like(tensor, device="cpu", pin_memory=tensor.is_cuda)


def _readable_on_host(tensor: Tensor) -> Tensor:
    if tensor.is_cpu and (
        tensor.is_contiguous() or not is_scattered(tensor.shape, tensor.stride())
    ):
        return tensor
    return _host_twin(tensor).copy_(tensor)


def _run_on_host(
    operator: object,
    operands: Tensors,
    output: Tensor,
    gradients: Tensors | None,
    written: Tensors,
) -> None:
    twins = {id(t): t if t.is_cpu else _host_twin(t) for t in written if t is not None}

    def placed(tensors: Tensors) -> list[Any]:
        return [
            None if t is None else twins[id(t)] if id(t) in twins else _readable_on_host(t)
            for t in tensors
        ]

    # The call holds only addresses, so these keep the copies alive.
    *host_operands, host_output = placed([*operands, output])
    host_gradients = None if gradients is None else placed(gradients)
    _context.host_device().run(_call(operator, host_operands, host_output, host_gradients))
    for result in written:
        if result is not None and not result.is_cpu:
            result.copy_(twins[id(result)])


def run(
    operator: object,
    operands: Tensors,
    output: Tensor,
    gradients: Tensors | None,
    written: Tensors = (),
) -> None:
    """With `gradients` this is the backward, and `output` is the output's gradient.

    All tensors are on one device. `written` holds those operands that a forward fills.
    """
    device = output.device
    if not output.is_cpu:
        found = _accelerator(device)
        if isinstance(found, _CudaDevice):
            try:
                return found.run(_call(operator, operands, output, gradients))
            except UnsupportedError as error:
                found = str(error)
        _warn_once(device, found)
    results = [output, *written] if gradients is None else gradients
    return _run_on_host(operator, operands, output, gradients, results)
