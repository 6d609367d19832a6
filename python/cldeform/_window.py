"""Turns Python's forms of a window into the library's.

Only what C cannot see is checked here: values that do not fit its fields, and zeros, which it
would read as a request for the default.
"""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

from ._errors import ArgumentError

Size = int | Sequence[int]
Padding = int | Sequence[int | Sequence[int]]

_LARGEST = 2**31 - 1


def integer(name: str, value: Any, lowest: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name} must be made of integers, but has {value!r}") from None
    if not lowest <= number <= _LARGEST:
        raise ArgumentError(f"{name} must be from {lowest} to {_LARGEST}, but has {number}")
    return number


def _spread(name: str, value: object, count: int) -> list[object]:
    is_scalar = not isinstance(value, Iterable) or getattr(value, "ndim", None) == 0
    entries = [value] if is_scalar or isinstance(value, str) else list(value)  # type: ignore[call-overload]
    if len(entries) not in (1, count):
        raise ArgumentError(f"{name} must have 1 or {count} entries, but is {value!r}")
    return entries * (count // len(entries))


def sizes(name: str, value: object, count: int, lowest: int = 1) -> tuple[int, ...]:
    """`count` integers from one, or from a sequence of one or of `count`."""
    return tuple(integer(name, entry, lowest) for entry in _spread(name, value, count))


def window(
    axes: int, stride: Size, padding: Padding, dilation: Size
) -> tuple[tuple[int, ...], ...]:
    """The fields of cldf_window."""
    pairs = [sizes("padding", entry, 2, lowest=0) for entry in _spread("padding", padding, axes)]
    pad_begin, pad_end = zip(*pairs, strict=True)
    return sizes("stride", stride, axes), sizes("dilation", dilation, axes), pad_begin, pad_end
