"""Owns the library's contexts: for host arrays, for each CUDA device and each PyOpenCL context."""

import atexit
import os
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path

from . import _fork, _log
from ._library import native

# A context keeps its OpenCL context and scratch memory alive, so only the latest few stay.
_KEPT_CONTEXTS = 8


def cache_dir() -> str | None:
    """Where compiled programs are kept, by the same rule as the cldeform command."""
    if "CLDEFORM_CACHE_DIR" in os.environ:
        return os.environ["CLDEFORM_CACHE_DIR"] or None
    base = Path(os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME", ""))
    if not base.is_absolute() and sys.platform != "win32":
        caches = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
        base = Path(os.path.expanduser(caches))
    return str(base / "cldeform") if base.is_absolute() else None


def _release_with(owner: object, release: Callable[..., object], *arguments: object) -> None:
    """Not at exit, when other threads may be in a call, and not in a forked child."""
    finalizer = weakref.finalize(owner, lambda: _fork.owns_driver() and release(*arguments))
    finalizer.atexit = False


class Context:
    """A cldf_context. It lives for as long as any call holds a reference to it."""

    def __init__(self, create: Callable[..., int], *device: int) -> None:
        self.handle = create(*device, (_log.wants_trace(), os.fsencode(cache_dir() or "")))
        _release_with(self, native().destroy_context, self.handle)


class HostDevice:
    """The device that works on arrays in host memory, with a queue of its own."""

    def __init__(self, selector: str | None) -> None:
        cl_context, device, queue, name = native().open_device(selector)
        _release_with(self, native().close_device, cl_context, queue)
        self.selector = selector
        self.name: str = name
        self.queue: int = queue
        self.context = Context(native().create_context, cl_context, device)


_lock = threading.RLock()
_host_device: HostDevice | None = None
_contexts: dict[tuple[int, int], Context] = {}  # The least recently used comes first.
_cuda_contexts: dict[int, Context] = {}  # These stay, since CUDA graphs refer to their kernels.


def host_device() -> HostDevice:
    global _host_device
    _fork.claim_driver()
    with _lock:
        if _host_device is None:
            _host_device = HostDevice(None)
        return _host_device


def context_for(cl_context: int, device: int) -> Context:
    _fork.claim_driver()
    key = cl_context, device
    with _lock:
        context = _contexts.pop(key, None) or Context(native().create_context, *key)
        _contexts[key] = context
        if len(_contexts) > _KEPT_CONTEXTS:
            del _contexts[next(iter(_contexts))]
        return context


def cuda_context(ordinal: int) -> Context:
    _fork.claim_driver()
    with _lock:
        if ordinal not in _cuda_contexts:
            _cuda_contexts[ordinal] = Context(native().create_cuda_context, ordinal)
        return _cuda_contexts[ordinal]


def set_device(selector: str | None) -> None:
    """Chooses the OpenCL device for NumPy arrays and CPU tensors, in all threads.

    `selector` is "gpu", "cpu", a device number as `cldeform info` lists them, or part of a
    device's or platform's name. None is the default: $CLDEFORM_DEVICE, else a GPU if there is one.
    """
    global _host_device
    _fork.claim_driver()
    with _lock:
        _host_device = HostDevice(None if selector is None else str(selector))


def chosen_selector() -> str | None:
    """What `set_device` was last given. Opens no device."""
    return _host_device.selector if _host_device else None


def device_name() -> str:
    """The name of the OpenCL device that works on NumPy arrays and CPU tensors."""
    return host_device().name


def trim() -> None:
    """Gives back the scratch memory that is kept between calls, on every device."""
    if not _fork.owns_driver():
        return
    with _lock:
        for context in [*_contexts.values(), *([_host_device.context] if _host_device else [])]:
            native().trim_context(context.handle)


# Trimming also completes the disk cache, with the machine code that PoCL makes at a first launch.
atexit.register(trim)
