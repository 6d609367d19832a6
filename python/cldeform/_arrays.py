"""The arrays of one call, all from NumPy or all from PyOpenCL."""

import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _log
from ._context import context_for, host_device
from ._errors import ArgumentError
from ._layout import is_channels_last, is_scattered
from ._library import native


@functools.cache
def _type_code(dtype: Any) -> object:
    """NumPy takes microseconds to work out a name."""
    return native().TYPE_CODES.get(dtype.name, dtype.name)


def _strides(array: Any) -> tuple[int, ...]:
    return tuple(stride // (array.dtype.itemsize or 1) for stride in array.strides)


def _has_whole_strides(array: Any) -> bool:
    return all(stride % (array.dtype.itemsize or 1) == 0 for stride in array.strides)


class Arrays(ABC):
    """Holds the operands by name, makes results beside them, and runs an operator on both."""

    def __init__(self, operands: Mapping[str, Any]) -> None:
        self._operands = operands

    @abstractmethod
    def _place(self, array: Any) -> tuple[int, ...]:
        """The entries of a view after its strides."""

    @abstractmethod
    def _empty(self, shape: tuple[int, ...], dtype: Any) -> Any: ...

    @abstractmethod
    def _submit(self, call: tuple[object, ...], arrays: Sequence[Any]) -> None: ...

    def __getitem__(self, name: str) -> Any:
        """An operand as the library will read it, or None if it is absent."""
        return self._operands.get(name)

    def new_result(self, shape: tuple[int, ...], like: Any, dtype: Any = None) -> Any:
        """Has the type of `like`, and is channels-last if that is."""
        dtype = like.dtype if dtype is None else dtype
        if len(shape) > 2 and 0 not in shape and is_channels_last(like.shape, _strides(like)):
            stored = self._empty((shape[0], *shape[2:], shape[1]), dtype)
            return stored.transpose((0, len(shape) - 1, *range(1, len(shape) - 1)))
        return self._empty(shape, dtype)

    def new_output(self, operator: object, operands: Sequence[Any]) -> Any:
        shapes = [None if array is None else array.shape for array in operands]
        return self.new_result(native().output_shape(operator, shapes), like=operands[0])

    def _view(self, array: Any) -> tuple[object, ...] | None:
        if array is None:
            return None
        return _type_code(array.dtype), array.shape, _strides(array), *self._place(array)

    def run(
        self,
        operator: object,
        operands: Sequence[Any],
        output: Any,
        gradients: Sequence[Any] | None = None,
        *,
        deterministic: bool = False,
        allow_tf32: bool = False,
        path: str | None = None,
    ) -> None:
        """With `gradients` this is the backward, and `output` is the output's gradient."""
        views = (
            [self._view(array) for array in operands],
            self._view(output),
            None if gradients is None else [self._view(array) for array in gradients],
        )
        call = operator, *views, deterministic, allow_tf32, None if path is None else str(path)
        arrays = [array for array in (*operands, output, *(gradients or ())) if array is not None]
        try:
            self._submit(call, arrays)
        finally:
            _log.clear_progress()


class _NumpyArrays(Arrays):
    def __init__(self, operands: Mapping[str, Any]) -> None:
        super().__init__({name: self._usable(array) for name, array in operands.items()})

    def _usable(self, array: Any) -> Any:
        """The array itself, unless a device cannot address it as it lies."""
        is_plain = array.dtype.isnative and array.flags.aligned and _has_whole_strides(array)
        if is_plain and (array.flags.forc or not is_scattered(array.shape, _strides(array))):
            return array
        return np.array(array, dtype=array.dtype.newbyteorder("="))

    def _place(self, array: Any) -> tuple[int, ...]:
        return (array.ctypes.data,)

    def _empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return np.empty(shape, dtype)

    def _submit(self, call: tuple[object, ...], arrays: Sequence[Any]) -> None:
        device = host_device()
        native().run_on_host(device.context.handle, call, device.queue)


class _PyopenclArrays(Arrays):
    def __init__(self, operands: Mapping[str, Any]) -> None:
        self._cl = sys.modules["pyopencl"]
        name, self._first = next(iter(operands.items()))
        self._queue = self._first.queue
        if self._queue is None:
            raise ArgumentError(f"{name} has no queue; pass {name}.with_queue(queue)")
        self._context = context_for(self._queue.context.int_ptr, self._queue.device.int_ptr)
        for name, array in operands.items():
            self._check(name, array)
        super().__init__(operands)

    def _check(self, name: str, array: Any) -> None:
        if array.context != self._queue.context:
            raise ArgumentError(f"{name} belongs to another OpenCL context than the call's queue")
        if array.size and not isinstance(array.base_data, self._cl.MemoryObjectHolder):
            kind = type(array.base_data).__name__
            raise ArgumentError(f"{name} must lie in an OpenCL buffer, but lies in a {kind}")
        if not (array.dtype.isnative and _has_whole_strides(array)):
            raise ArgumentError(
                f"{name} must have native byte order and strides of whole elements, but has "
                f"type {array.dtype.str} and strides {array.strides}"
            )

    def _place(self, array: Any) -> tuple[int, ...]:
        return (array.offset, array.base_data.int_ptr) if array.size else (0,)

    def _empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return self._cl.array.empty(self._queue, shape, dtype, allocator=self._first.allocator)

    def _submit(self, call: tuple[object, ...], arrays: Sequence[Any]) -> None:
        waits = [event for array in arrays for event in array.events]
        handles = [event.int_ptr for event in waits]
        done = native().run_on_queue(self._context.handle, call, self._queue.int_ptr, handles)
        event = self._cl.Event.from_int_ptr(done, retain=False)
        self._queue.flush()  # Other queues may wait for the event only after this.
        for array in arrays:  # The operands too: a later write must not overtake the call.
            array.add_event(event)


def gather(**named: Any) -> Arrays:
    """The first operand decides between NumPy and PyOpenCL."""
    pyopencl_array = getattr(sys.modules.get("pyopencl.array"), "Array", ())
    first_name, first = next(iter(named.items()))
    on_device = isinstance(first, pyopencl_array)
    for name, array in named.items():
        if not isinstance(array, pyopencl_array if on_device else np.ndarray):
            wanted = f"of the same kind as {first_name}" if name != first_name else "an array"
            raise TypeError(
                f"{name} must be {wanted} (numpy.ndarray or pyopencl.array.Array; cldeform.torch "
                f"takes tensors), but is a {type(array).__module__}.{type(array).__qualname__}"
            )
    return _PyopenclArrays(named) if on_device else _NumpyArrays(named)


def given(**named: Any) -> dict[str, Any]:
    """Those of the optional operands that are not None."""
    return {name: array for name, array in named.items() if array is not None}
