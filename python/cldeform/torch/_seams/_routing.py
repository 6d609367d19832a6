"""Decides for each call whether cldeform or the patched library serves it."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _compat, _devices

DeviceTest = Callable[[str], bool]
"""Whether the library has a kernel of its own for a type of device, such as "cuda"."""

_logger = logging.getLogger("cldeform")
_explained: set[tuple[str, str]] = set()


def any_device(_device_type: str) -> bool:
    return True


def cuda_only(device_type: str) -> bool:
    return device_type == "cuda"


def original_is_faster(name: str, data: Tensor, has_kernel: DeviceTest) -> bool:
    """Copying through the host costs more than any library's own kernel."""
    reason = _devices.why_not_in_place(data)
    if reason is None or not has_kernel(data.device.type):
        return False
    if not _compat.is_compiling() and (name, reason) not in _explained:
        _explained.add((name, reason))
        _logger.warning("%s keeps its own kernel on %s: %s", name, data.device, reason)
    return True


def route(
    name: str,
    ours: Callable[..., Any],
    original: Callable[..., Any],
    has_kernel: DeviceTest,
    is_active: Callable[[], bool],
) -> Callable[..., Any]:
    """A function in the original's guise. `ours` declines a call by returning NotImplemented.

    References to it can outlive the patch, so it asks in every call whether that still holds.
    """

    @functools.wraps(original)
    def call(*arguments: Any, **named: Any) -> Any:
        tensors = [value for value in (*arguments, *named.values()) if isinstance(value, Tensor)]
        if tensors and is_active() and not original_is_faster(name, tensors[0], has_kernel):
            result = ours(*arguments, **named)
            if result is not NotImplemented:
                return result
        return original(*arguments, **named)

    return call


def is_exporting() -> bool:
    """Code made of PyTorch's operators is then better left to write the graph it always did."""
    return bool(torch.jit.is_tracing() or torch.onnx.is_in_onnx_export())
