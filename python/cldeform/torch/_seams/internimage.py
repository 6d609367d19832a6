"""InternImage's DCNv3: the extension of that name, and the grid_sample code beside it."""

import functools
import importlib
import sys
from collections.abc import Callable
from importlib import metadata
from types import ModuleType, SimpleNamespace
from typing import Any

from torch import Tensor

from .. import _dcn
from . import _imports
from ._changes import Changes
from ._dcn_functions import ZERO_SLOPE
from ._routing import cuda_only, is_exporting

_VERSION = "1.1"  # Of the extension whose interface this is. 1.0 has no remove_center.
_COMMON = [
    "input", "offset", "mask", "kernel_h", "kernel_w", "stride_h", "stride_w", "pad_h", "pad_w",
    "dilation_h", "dilation_w", "group", "group_channels", "offset_scale",
]  # fmt: skip


def dcnv3_forward(*arguments: Any) -> Tensor:
    return _dcn.dcnv3(*arguments, **ZERO_SLOPE)


def dcnv3_backward(*arguments: Any) -> list[Tensor | None]:
    common, (grad_output, *last) = arguments[: len(_COMMON)], arguments[len(_COMMON) :]
    return list(_dcn.dcnv3_backward(grad_output, *common, *last, **ZERO_SLOPE))


def _core_pytorch(*arguments: Any, **named: Any) -> Any:
    named.update(zip([*_COMMON, "remove_center"], arguments, strict=False))
    # The original swaps the two paddings.
    if is_exporting() or named["pad_h"] != named["pad_w"]:
        return NotImplemented
    return _dcn.dcnv3(**named)


def _publish_version(changes: Changes) -> None:
    """InternImage asks pkg_resources, which setuptools no longer has, for the version."""
    try:
        resources = importlib.import_module("pkg_resources")
    except ImportError:
        resources = sys.modules["pkg_resources"] = _imports.new_module("pkg_resources")
        changes.on_undo(_imports.forget, "pkg_resources")
    lookup: Callable[[Any], Any] = getattr(resources, "get_distribution", metadata.distribution)

    def get_distribution(dist: Any) -> Any:
        if dist == "DCNv3":
            return SimpleNamespace(project_name=dist, version=_VERSION)
        return lookup(dist)

    changes.set(resources, "get_distribution", get_distribution)


def _withdraw_version() -> None:
    """Other code would take that one function for the whole of pkg_resources."""
    if "pkg_resources" in sys.modules and not hasattr(sys.modules["pkg_resources"], "__file__"):
        _imports.forget("pkg_resources")
        _imports.forget("DCNv3")  # Another project's copy of the code then starts over.


def install(changes: Changes) -> None:
    def apply(extension: ModuleType) -> None:
        replace = functools.partial(changes.replace, extension, optional=1, has_kernel=cuda_only)
        last = ["im2col_step", "remove_center"]
        replace("dcnv3_forward", dcnv3_forward, parameters=[*_COMMON, *last])
        replace("dcnv3_backward", dcnv3_backward, parameters=[*_COMMON, "grad_output", *last])

    def stand_in(extension: ModuleType) -> None:
        vars(extension).update(dcnv3_forward=dcnv3_forward, dcnv3_backward=dcnv3_backward)
        _publish_version(changes)

    def apply_to_functions(module: ModuleType) -> None:
        _withdraw_version()
        parameters = [*_COMMON, "remove_center"]
        changes.replace(
            module, "dcnv3_core_pytorch", _core_pytorch, parameters=parameters, optional=1
        )

    changes.on_import("DCNv3", apply, stand_in)
    changes.on_import("*.dcnv3_func", apply_to_functions)  # Each project has a copy of this file.
