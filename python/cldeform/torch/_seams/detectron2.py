"""detectron2's deformable convolutions."""

import importlib.util
import sys
from types import ModuleType
from typing import Any

from . import _dcn_functions, _imports
from ._changes import Changes

_EXTENSION = "detectron2._C"


def _without_dummies(module: Any) -> Any:
    """Lacking its extension, the module ends by replacing its layers with dummies.

    This runs it once more beside an empty extension. That one must not stay, since detectron2's
    evaluation takes it as a promise of compiled code.
    """
    again = importlib.util.module_from_spec(module.__spec__)
    sys.modules[_EXTENSION] = _imports.new_module(_EXTENSION)
    try:
        module.__spec__.loader.exec_module(again)
    finally:
        _imports.forget(_EXTENSION)
    return again


def install(changes: Changes) -> None:
    def apply(module: ModuleType) -> None:
        if extension := vars(module).get("_C"):
            has_cuda = extension.has_cuda()
            _dcn_functions.replace(changes, module, lambda device: has_cuda and device == "cuda")
            return
        # Layers made from this copy have nothing to go back to, so its changes are never undone.
        working, lasting = _without_dummies(module), Changes()
        _dcn_functions.replace(lasting, working, lambda _: False)
        if len(lasting.names) == 2:
            for name in "deform_conv", "modulated_deform_conv", "DeformConv", "ModulatedDeformConv":
                changes.set(module, name, getattr(working, name))

    changes.on_import("detectron2.layers.deform_conv", apply)
