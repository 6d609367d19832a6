"""Loads the C library and the extension at first use, so that importing the package never fails."""

import ctypes
import functools
import importlib.util
import os
from pathlib import Path
from typing import Any

from ._errors import Error

PACKAGE_DIR = Path(__file__).parent
VERSION = 0x010100  # CLDF_VERSION.

_EXTENSION = "_native.abi3.so"
_HINT = (
    "It needs an OpenCL loader (on Debian or Ubuntu: `sudo apt install ocl-icd-libopencl1`). In a "
    "source tree, set CLDEFORM_LIBRARY to src/libcldeform.so of a build folder that had Python's "
    "headers"
)


@functools.cache
def native() -> Any:
    """The module of _native.pyi. It binds to the library that is loaded just before it."""
    library = Path(os.environ.get("CLDEFORM_LIBRARY") or PACKAGE_DIR / "libcldeform.so")
    extension = PACKAGE_DIR / _EXTENSION
    if not extension.exists():
        extension = library.resolve().parent.parent / "python" / _EXTENSION
    try:
        version = ctypes.CDLL(str(library)).cldf_version()
        if version >> 16 != VERSION >> 16 or version < VERSION:
            raise Error(f"{library} has version {version:#08x}; this package needs {VERSION:#08x}")
        spec: Any = importlib.util.spec_from_file_location("cldeform._native", extension)
        return importlib.util.module_from_spec(spec)
    except (OSError, AttributeError, ImportError) as error:
        raise Error(f"cannot load cldeform's library: {error}. {_HINT}") from None
