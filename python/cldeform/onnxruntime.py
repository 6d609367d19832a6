"""Runs the deformable nodes of ONNX models on cldeform, inside ONNX Runtime."""

from pathlib import Path
from typing import Any

from . import _context, _fork, _library
from ._errors import Error

__all__ = ["register"]

_DEVICE_KEY = "cldeform.device"


def _find_library() -> Path:
    """Beside the main library, or in its build folder."""
    main = _library.path()
    name = "libcldeform_onnxruntime.so"
    for folder in main.parent, main.resolve().parent.parent / "plugins/onnxruntime":
        if (folder / name).exists():
            return folder / name
    raise Error(
        f"this cldeform was built without {name}, which needs ONNX Runtime's C header. Install a "
        "wheel from tools/wheel; or unpack a release of ONNX Runtime in DIR, and build with "
        "`pip install . -Csetup-args=-Donnxruntime_prefix=DIR`"
    )


def register(session_options: Any) -> None:
    """Makes sessions with these `onnxruntime.SessionOptions` run deformable nodes on cldeform.

    They are ONNX's DeformConv, and mmdeploy's MMCVDeformConv2d, MMCVModulatedDeformConv2d,
    MMCVMultiScaleDeformableAttention and TRTDCNv3. The device is the one that `set_device` has
    chosen by now, unless the options have the entry "cldeform.device".
    """
    library = _find_library()
    _fork.claim_driver()
    _library.native()  # The operators bind to the library that this loads.
    try:
        session_options.get_session_config_entry(_DEVICE_KEY)
    except RuntimeError:
        if selector := _context.chosen_selector():
            session_options.add_session_config_entry(_DEVICE_KEY, selector)
    session_options.register_custom_ops_library(str(library))
