"""patch(): runs other libraries' deformable operators on cldeform."""

import threading

from .._errors import ArgumentError
from ._seams import INSTALLERS
from ._seams._changes import Changes

_lock = threading.Lock()
_active: set["Patch"] = set()
_installed: dict[str, Changes] = {}


def _update() -> None:
    """Installs and removes, until exactly the libraries of the active patches are patched."""
    wanted = {library for handle in _active for library in handle.libraries}
    for library, install in INSTALLERS.items():
        if library in wanted and library not in _installed:
            _installed[library] = Changes()
            install(_installed[library])
        elif library not in wanted and library in _installed:
            _installed.pop(library).undo()


class Patch:
    """What `patch` returns. A library is itself again once every patch of it is undone."""

    _libraries: tuple[str, ...] = ()

    @property
    def libraries(self) -> tuple[str, ...]:
        """The libraries that it covers, whether or not they have been imported."""
        return self._libraries

    @property
    def patched(self) -> dict[str, list[str]]:
        """The full names of what is replaced now, by library. It grows as they are imported."""
        with _lock:
            libraries = self.libraries if self in _active else ()
            names = {library: list(_installed[library].names) for library in libraries}
        return {library: replaced for library, replaced in names.items() if replaced}

    def undo(self) -> None:
        """Ends this patch. Further calls do nothing."""
        with _lock:
            _active.discard(self)
            _update()

    def __enter__(self) -> "Patch":
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()

    def __repr__(self) -> str:
        return f"<cldeform.torch.Patch of {self.patched}>"


def _known(library: object) -> str:
    if isinstance(library, str) and library.lower() in INSTALLERS:
        return library.lower()
    raise ArgumentError(f"a library must be one of {', '.join(INSTALLERS)}, but is {library!r}")


def patch(*libraries: str) -> Patch:
    """Makes other libraries' deformable operators run on cldeform, in all threads.

    It imports none of them: each is patched now if it has been imported, and otherwise when it is.
    The patch holds until the end of its `with` block or its `undo()`, and otherwise for the rest of
    the process.

    Args:
        libraries: Any of "torchvision", "transformers", "mmcv", "internimage", "dcnv4",
            "detectron2" and "basicsr". The default is all.
    """
    handle = Patch()
    handle._libraries = tuple(dict.fromkeys(map(_known, libraries or INSTALLERS)))
    try:
        with _lock:
            _active.add(handle)
            _update()
    except BaseException:
        handle.undo()
        raise
    return handle
