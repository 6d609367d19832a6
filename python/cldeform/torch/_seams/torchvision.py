"""torchvision's deform_conv2d.

The redirection sits in PyTorch's dispatcher, below every Python name, so it also reaches functions
that were imported or scripted earlier.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .. import _compat
from .._conv import deform_conv2d
from ._changes import Changes
from ._routing import original_is_faster

_NAME = "torchvision.ops.deform_conv2d"
_ARGUMENT_TYPES = ["Tensor"] * 5 + ["int"] * 8 + ["bool"]
_AUTOGRAD_KEYS = ("AutogradCPU", "AutogradCUDA", "AutogradXPU", "AutogradMPS")


def _operator() -> Any:
    return torch.ops.torchvision.deform_conv2d.default


def _has_kernel(device_type: str) -> bool:
    return _compat.has_kernel(_operator(), device_type.upper())


def _ours(input: Tensor, weight: Tensor, offset: Tensor, *rest: Any) -> Tensor:
    mask, bias, *window, _groups, _offset_groups, use_mask = rest
    stride, padding, dilation = zip(window[0::2], window[1::2], strict=True)
    mask = mask if use_mask else None
    output = deform_conv2d(input, offset, weight, bias, stride, padding, dilation, mask)
    return output.contiguous()  # As torchvision's always is; its callers may rely on that.


def _original_under_autocast(*arguments: Any) -> Any:
    """Our kernel hides torchvision's for this key, which computes in at least f32."""
    halves = (torch.float16, torch.bfloat16)
    wide = [a.float() if isinstance(a, Tensor) and a.dtype in halves else a for a in arguments]
    with _compat.below_autocast():
        return _operator()(*wide).to(arguments[0].dtype)


def _original_under_autograd(*arguments: Any) -> Any:
    return _compat.call_kernel(_operator(), "Autograd", *arguments)


def _original_on_device(*arguments: Any) -> Any:
    return _compat.call_kernel(_operator(), arguments[0].device.type.upper(), *arguments)


def _redirect(original: _compat.Kernel) -> _compat.Kernel:
    def kernel(*arguments: Any) -> Any:
        if original_is_faster(_NAME, arguments[0], _has_kernel):
            return original(*arguments)
        return _ours(*arguments)

    return kernel


def install(changes: Changes) -> None:
    def apply(module: ModuleType) -> None:
        if not hasattr(torch.ops.torchvision, "deform_conv2d"):
            changes.leave(module, "ops.deform_conv2d", "its compiled operators are not loaded")
            return
        if _compat.argument_types(_operator()) != _ARGUMENT_TYPES:
            changes.leave(module, "ops.deform_conv2d", "its operator takes other arguments")
            return
        # A call meets one of these keys before any kernel of torchvision's.
        for keys, original in (
            (_compat.AUTOCAST_KEYS, _original_under_autocast),
            (_AUTOGRAD_KEYS, _original_under_autograd),
            (["BackendSelect"], _original_on_device),  # For inference mode.
        ):
            changes.keep(_compat.overridden(_operator(), _redirect(original), keys))
        # torch.compile's disk cache would otherwise mix up patched and unpatched graphs.
        changes.keep(_compat.compile_cache_tagged("+cldeform"))
        changes.record(_NAME)

    changes.on_import("torchvision", apply)
