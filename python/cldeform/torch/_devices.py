"""Runs an operator where its tensors are, under PyTorch's global settings."""

import functools
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .. import _context, _log
from .._errors import ArgumentError, Error, UnsupportedError
from .._layout import is_scattered
from .._library import native
from . import _compat

_refusals: dict[torch.device, str] = {}  # Why the latest copied call could not run in place.


@functools.cache
def _type_codes() -> dict[torch.dtype, int]:
    codes = native().TYPE_CODES
    return {getattr(torch, name): code for name, code in codes.items() if hasattr(torch, name)}


def _place(context: _context.Context, *, is_cuda: bool) -> tuple[object, ...]:
    return context.handle, is_cuda, _type_codes(), torch.empty_like


@functools.cache
def _accelerator(device: torch.device) -> tuple[object, ...] | str:
    """What works on this device's memory, or why nothing can."""
    if device.type != "cuda" or torch.version.hip:
        return f"only NVIDIA's GPUs can be used in place, and {device} is not one"
    try:
        return _place(_context.cuda_context(device.index), is_cuda=True)
    except Error as error:
        return str(error)


@_compat.constant_while_compiling
def _why_not_on(device: torch.device) -> str | None:
    found = None if device.type in ("cpu", "meta") else _accelerator(device)
    return found if isinstance(found, str) else _refusals.get(device)


def why_not_in_place(data: Tensor) -> str | None:
    """Why calls on this tensor's device may go through host memory, or None."""
    return _why_not_on(data.device)


def check(operator: object, operands: tuple[Any, ...]) -> None:
    """Refuses the shapes and types that a forward would, without touching the tensors' memory."""
    shapes = [None if t is None else t.shape for t in operands]
    data = operands[0]

    def view(like: Tensor, shape: object) -> object:
        return _type_codes().get(like.dtype, like.dtype), shape, None, 0

    views = [None if t is None else view(t, t.shape) for t in operands]
    output = view(data, native().output_shape(operator, shapes))
    call = operator, views, output, None, False, False, None
    if data.is_cuda and not isinstance(_accelerator(data.device), str):
        context = _context.cuda_context(data.device.index)
    else:
        context = _context.host_device().context
    try:
        native().prepare(context.handle, call)
    except UnsupportedError:
        pass  # The arguments are sound.
    finally:
        _log.clear_progress()


def _compact(tensor: Any) -> Any:
    is_usable = tensor is None or tensor.is_contiguous()
    if is_usable or not is_scattered(tensor.shape, tensor.stride()):
        return tensor
    return tensor.detach().clone()


def run(
    operator: object, operands: tuple[Any, ...], output: Any, gradients: tuple[Any, ...] | None
) -> Any:
    """Runs a forward and returns its output or, with `gradients`, a backward and returns those.

    Args:
        operands: In the extension's order, with None for absent ones.
        output: A forward's output, or a function that makes it from the first operand and a
            shape. A backward's grad_output.
        gradients: For each operand a tensor to fill, True for a new one like it, or False.

    Raises:
        UnsupportedError: The tensors cannot be used where they are and as they are.
    """
    data = operands[0] if gradients is None else output
    if data.is_cpu:
        host = _context.host_device()
        place, queue = _place(host.context, is_cuda=False), host.queue
        operands = tuple(map(_compact, operands))
        output = output if gradients is None else _compact(output)
    else:
        device = data.device
        found = _accelerator(device)
        if isinstance(found, str):
            raise UnsupportedError(found)
        place, queue = found, _compat.current_stream(device.index)
    deterministic = torch.are_deterministic_algorithms_enabled()
    allow_tf32 = data.dtype is torch.float32 and _compat.allows_tf32()
    try:
        return native().run_on_tensors(
            place, queue, operator, operands, output, gradients, deterministic, allow_tf32
        )
    finally:
        _log.clear_progress()


@functools.lru_cache(maxsize=64)
def _warn_once(device: torch.device, reason: str) -> None:
    _log.logger.warning("tensors on %s are copied through the host: %s", device, reason)


def _to_host(tensor: Tensor) -> Tensor:
    return torch.empty_like(tensor, device="cpu", pin_memory=tensor.is_cuda).copy_(tensor.detach())


def _to_device(results: Any, device: torch.device) -> Any:
    if isinstance(results, Tensor):
        return results.to(device)
    return type(results)(result.to(device) for result in results)


def on_any_device(kernel: _compat.Kernel, names: Mapping[int, str]) -> _compat.Kernel:
    """Where `kernel` cannot use the tensors at these positions in place, it gets host copies."""

    def call(*args: Any) -> Any:
        try:
            return kernel(*args)
        except UnsupportedError as error:
            refusal = str(error)
        device, tensors = args[0].device, {at: args[at] for at in names if args[at] is not None}
        for at, tensor in tensors.items():
            if tensor.device != device:
                raise ArgumentError(
                    f"Expected all tensors to be on the same device, but {names[0]} is on {device} "
                    f"and {names[at]} is on {tensor.device}"
                )
        if device.type == "cpu":
            raise UnsupportedError(refusal)
        _refusals[device] = refusal
        _warn_once(device, refusal)
        copies = (_to_host(arg) if at in tensors else arg for at, arg in enumerate(args))
        return _to_device(kernel(*copies), device)

    return call
