"""Loads the C library and the extension at first use, so that importing the package never fails."""

import ctypes
import functools
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

from ._errors import Error

PACKAGE_DIR = Path(__file__).parent
VERSION = 0x010100  # CLDF_VERSION.

if sys.platform == "win32":  # MinGW starts the DLL's name with "lib", and clang-cl does not.
    _LIBRARY, _EXTENSION, COMMAND = "*cldeform-1.dll", "_native.pyd", "cldeform-command.exe"
    _LOADER = "OpenCL.dll, which comes with the GPU's driver"
else:
    _LIBRARY, _EXTENSION, COMMAND = "libcldeform.so", "_native.abi3.so", "cldeform-command"
    _LOADER = "on Debian or Ubuntu: `sudo apt install ocl-icd-libopencl1`"
_HINT = (
    f"It needs an OpenCL loader ({_LOADER}). In a source tree, set CLDEFORM_LIBRARY to "
    f"src/{_LIBRARY} of a build folder that had Python's headers"
)


def path() -> Path:
    """The library that the environment names, or else the package's own."""
    carried = next(PACKAGE_DIR.glob(_LIBRARY), PACKAGE_DIR / _LIBRARY)
    return Path(os.environ.get("CLDEFORM_LIBRARY") or carried)


@functools.cache
def native() -> Any:
    """The module of _native.pyi. It binds to the library that is loaded just before it."""
    library = path()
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
