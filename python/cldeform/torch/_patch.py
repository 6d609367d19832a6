"""Redirects torchvision's deformable convolution to ours.

The redirection sits in PyTorch's dispatcher, below every Python name, so it also reaches functions
that were imported or scripted earlier.
"""

import contextlib
import importlib
import threading
import warnings
from typing import Any

import torch
from torch import Tensor

from ._compat import AUTOCAST_KEYS
from ._conv import deform_conv2d

# A call meets one of these before any kernel of torchvision's. BackendSelect serves inference mode.
_KEYS = (
    *AUTOCAST_KEYS,
    "AutogradCPU",
    "AutogradCUDA",
    "AutogradXPU",
    "AutogradMPS",
    "BackendSelect",
)
_CACHE_TAG = "+cldeform"


def _redirect(input: Tensor, weight: Tensor, offset: Tensor, *rest: Any) -> Tensor:
    mask, bias, *window, _groups, _offset_groups, use_mask = rest
    stride, padding, dilation = zip(window[0::2], window[1::2], strict=True)
    mask = mask if use_mask else None
    output = deform_conv2d(input, offset, weight, bias, stride, padding, dilation, mask)
    return output.contiguous()  # As torchvision's always is; its callers may rely on that.


def _install() -> contextlib.ExitStack:
    """Closing the result undoes everything."""
    importlib.import_module("torchvision")
    with contextlib.ExitStack() as undo:
        library = torch.library.Library("torchvision", "IMPL")
        # Tracing remembers which kernel serves each key.
        forget_kernels = torch.ops.torchvision.deform_conv2d.default._dispatch_cache.clear
        forget_kernels()
        undo.callback(forget_kernels)
        undo.callback(library._destroy)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for key in _KEYS:
                library.impl("deform_conv2d", _redirect, key, allow_override=True)
        # torch.compile's disk cache would otherwise mix up patched and unpatched graphs.
        config = torch.compiler.config
        undo.callback(setattr, config, "cache_key_tag", config.cache_key_tag)
        config.cache_key_tag += _CACHE_TAG
        return undo.pop_all()


_lock = threading.Lock()
_active: set["Patch"] = set()
_installed = contextlib.ExitStack()


class Patch:
    """What `patch` returns. torchvision's operator is back once every patch is undone."""

    def undo(self) -> None:
        """Ends this patch. Further calls do nothing."""
        with _lock:
            _active.discard(self)
            if not _active:
                _installed.close()

    def __enter__(self) -> "Patch":
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def patch() -> Patch:
    """Makes torchvision.ops.deform_conv2d and DeformConv2d run on cldeform, in all threads.

    The patch holds from this call until the end of its `with` block or its `undo()`, and
    otherwise for the rest of the process.
    """
    handle = Patch()
    with _lock:
        if not _active:
            _installed.enter_context(_install())
        _active.add(handle)
    return handle
