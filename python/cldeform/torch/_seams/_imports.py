"""Acts on other libraries' modules as they are imported, without importing any."""

import contextlib
import copy
import fnmatch
import importlib.util
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], None]

_logger = logging.getLogger("cldeform")


@dataclass(eq=False)
class Hook:
    pattern: str  # A module's full name, in which * stands for anything.
    apply: Action  # Changes the module once it has run.
    stand_in: Action | None = None  # Fills an empty module, if the real one cannot be imported.


_hooks: list[Hook] = []


def new_module(name: str, *, is_package: bool = False) -> ModuleType:
    return importlib.util.module_from_spec(ModuleSpec(name, None, is_package=is_package))


def forget(name: str) -> None:
    """Makes it as if a module and those inside it had never been imported."""
    for loaded in list(sys.modules):
        if loaded == name or loaded.startswith(f"{name}."):
            del sys.modules[loaded]
    package, _, last = name.rpartition(".")
    if package in sys.modules:
        vars(sys.modules[package]).pop(last, None)


class _Applying(Loader):
    """Lets the real loader work, and then applies the hook."""

    def __init__(self, hook: Hook, real: Any) -> None:
        self._hook, self._real = hook, real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real.loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        return self._real.loader.create_module(self._real)

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        module.__loader__ = spec.loader = self._real.loader
        self._real.loader.exec_module(module)
        if self._hook in _hooks:
            self._hook.apply(module)


class _StandingIn(Loader):
    """Prefers the real module. A compiled one can be there, yet fail to load in many ways."""

    def __init__(self, hook: Hook, stand_in: Action, real: Any) -> None:
        self._hook, self._stand_in, self._real = hook, stand_in, real

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if self._real:
            try:
                real = sys.modules[name] = importlib.util.module_from_spec(self._real)
                self._real.loader.exec_module(real)
            except Exception as error:
                _logger.warning("cldeform stands in for %s, which failed to load: %s", name, error)
                forget(name)
                sys.modules[name] = module
            else:
                self._hook.apply(real)
                return
        self._stand_in(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        hook = next((h for h in tuple(_hooks) if fnmatch.fnmatchcase(name, h.pattern)), None)
        if hook is None:
            return None
        others = [f for f in sys.meta_path if f is not self and hasattr(f, "find_spec")]
        real = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if real and real.loader is None:  # Only a folder of that name, such as a project's clone.
            real = None
        spec = copy.copy(real) if real else ModuleSpec(name, None)
        if hook.stand_in:
            spec.loader = _StandingIn(hook, hook.stand_in, real)
        elif real:
            spec.loader = _Applying(hook, real)
        return spec if spec.loader else None


_finder = _Finder()


@contextlib.contextmanager
def hooked(hook: Hook) -> Iterator[None]:
    """Applies the hook to the modules that are there, and to those imported in this context."""
    if not _hooks:
        sys.meta_path.insert(0, _finder)
    _hooks.append(hook)
    try:
        for name in fnmatch.filter(list(sys.modules), hook.pattern):
            if sys.modules[name] is not None:
                hook.apply(sys.modules[name])
        yield
    finally:
        _hooks.remove(hook)
        if not _hooks and _finder in sys.meta_path:
            sys.meta_path.remove(_finder)
