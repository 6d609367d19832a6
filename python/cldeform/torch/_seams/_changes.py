"""Changes another library's names, and remembers how to change them back."""

import contextlib
import inspect
import logging
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

from . import _imports
from ._routing import DeviceTest, any_device, route

_logger = logging.getLogger("cldeform")


def _full_name(owner: Any, name: str) -> str:
    if isinstance(owner, type):
        return f"{owner.__module__}.{owner.__name__}.{name}"
    return f"{owner.__name__}.{name}"


def parameters_of(function: Any) -> list[str]:
    """The names of a function's parameters, also if it is compiled or an autograd `apply`."""
    if getattr(function, "__name__", None) == "apply":
        return parameters_of(function.__self__.forward)[1:]
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # pybind11 opens the docstring with the signature.
        return re.findall(r"(\w+): ", (function.__doc__ or "").partition("\n")[0])


def _fits(found: Sequence[str], expected: Sequence[str], optional: int) -> bool:
    """pybind11 calls the parameters that have no name arg0, arg1 and so on."""
    return len(expected) - optional <= len(found) <= len(expected) and all(
        name in (expected[at], f"arg{at}") for at, name in enumerate(found)
    )


def _rebind(old: object, new: object) -> None:
    """Reaches every `from ... import`, under any name, as well as the module that defines it."""
    for module in list(sys.modules.values()):
        # Lazy modules import at any ordinary attribute access.
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")
            names.update({name: new for name, value in names.copy().items() if value is old})


class Changes:
    """All that was done to one library."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._is_active = True
        self._undo = contextlib.ExitStack()

    def undo(self) -> None:
        self._is_active = False
        self._undo.close()

    def keep(self, change: AbstractContextManager[Any]) -> None:
        self._undo.enter_context(change)

    def on_undo(self, action: Callable[..., object], *arguments: object) -> None:
        self._undo.callback(action, *arguments)

    def record(self, name: str) -> None:
        self.names.append(name)
        _logger.info("patched %s", name)

    def on_import(
        self, pattern: str, apply: _imports.Action, stand_in: _imports.Action | None = None
    ) -> None:
        """See `_imports.Hook`. Whoever has imported a stand-in keeps it after the undoing."""

        def fill(module: ModuleType) -> None:
            assert stand_in
            self.on_undo(_imports.forget, module.__name__)
            stand_in(module)
            self.record(module.__name__)

        self.keep(_imports.hooked(_imports.Hook(pattern, apply, stand_in and fill)))

    def set(self, owner: Any, name: str, value: object) -> None:
        """Sets an attribute of a class or a module."""
        old = vars(owner).get(name)
        if old is None:
            self.on_undo(delattr, owner, name)
        elif isinstance(owner, ModuleType):
            self.on_undo(_rebind, value, old)
            _rebind(old, value)
        else:
            self.on_undo(setattr, owner, name, old)
        setattr(owner, name, value)
        self.record(_full_name(owner, name))

    def leave(self, owner: Any, name: str, reason: str) -> None:
        warnings.warn(f"cldeform leaves {_full_name(owner, name)} alone: {reason}", stacklevel=2)

    def find(self, owner: Any, name: str) -> Any:
        """The attribute, or None after a warning."""
        found = vars(owner).get(name)
        if found is None:
            self.leave(owner, name, "it is not there")
        return found

    def routed(
        self,
        owner: Any,
        name: str,
        ours: Callable[..., Any],
        *,
        parameters: Sequence[str] | None = None,
        optional: int = 0,
        has_kernel: DeviceTest = any_device,
    ) -> Callable[..., Any] | None:
        """`route` for a function of `owner`; or None after a warning, if it has changed.

        It must have `parameters`, by default those of `ours`, but may lack the last `optional`.
        """
        original = self.find(owner, name)
        if original is None:
            return None
        found, expected = parameters_of(original), parameters or parameters_of(ours)
        if not _fits(found, expected, optional):
            self.leave(owner, name, f"it takes ({', '.join(found)}), not ({', '.join(expected)})")
            return None
        return route(_full_name(owner, name), ours, original, has_kernel, lambda: self._is_active)

    def replace(self, owner: Any, name: str, ours: Callable[..., Any], **options: Any) -> None:
        """Puts the result of `routed` in the function's place."""
        if replacement := self.routed(owner, name, ours, **options):
            self.set(owner, name, replacement)
