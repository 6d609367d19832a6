"""Brings an operator's settings into the dispatcher's form, and remembers the bound operators."""

import functools
from collections.abc import Callable, Iterable
from operator import index
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    _Integers = Any
else:
    _Integers = list[int]


def as_list(value: _Integers) -> list[int]:
    """An `int[]` argument from an integer, also a symbolic one, or from a sequence."""
    if not torch.jit.is_scripting():
        if isinstance(value, (tuple, list)):
            return list(value)
        is_sequence = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
        return list(value) if is_sequence else [value]
    else:  # noqa: RET505  # TorchScript skips only an explicit branch.
        return list(value)


def is_literal(value: object) -> bool:
    """Whether this is made of plain numbers and tuples, so that it can serve as a key."""
    if type(value) is tuple:
        return all(map(is_literal, value))
    return type(value) in (int, bool, float)


def remembered(bind: Callable[..., object]) -> Callable[..., object]:
    """Checking settings takes longer than a launch, so each combination is checked once."""
    cached = functools.lru_cache(maxsize=1024, typed=True)(bind)

    def look_up(*settings: Any) -> object:
        try:
            key = [
                tuple(map(index, s)) if type(s) is list else s if type(s) is float else index(s)
                for s in settings
            ]
        except TypeError:
            return bind(*settings)  # It names what is wrong.
        return cached(*key)

    return look_up
