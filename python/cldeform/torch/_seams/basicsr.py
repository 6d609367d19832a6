"""BasicSR's deformable convolutions. Most of its networks call torchvision's instead."""

from types import ModuleType

from . import _dcn_functions
from ._changes import Changes


def install(changes: Changes) -> None:
    def apply(module: ModuleType) -> None:
        is_compiled = hasattr(module, "deform_conv_ext")
        _dcn_functions.replace(changes, module, lambda device: is_compiled and device == "cuda")

    changes.on_import("basicsr.ops.dcn.deform_conv", apply)
