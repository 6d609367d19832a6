"""The compiled extension, from python/native. Handles are integers. Calls release the GIL."""

from collections.abc import Callable
from typing import Any, TypeAlias

_Axes: TypeAlias = tuple[int, ...]
# Stride, dilation, padding at the begin and at the end.
_Window: TypeAlias = tuple[_Axes, _Axes, _Axes, _Axes]
# Whether to log each choice of path, and the cache folder or nothing.
_Params: TypeAlias = tuple[bool, bytes]
# Type code, shape, strides in elements, and address; or bytes into a buffer, and that buffer.
# Anything but an integer for a type is refused by its name. Strides of None mean dense.
_View: TypeAlias = tuple[Any, ...] | None
# Operator, operands, output or its gradient, gradients or None in a forward, and then
# deterministic, allow_tf32 and path.
_Call: TypeAlias = tuple[Any, list[_View], _View, list[_View] | None, bool, bool, str | None]

TYPE_CODES: dict[str, int]  # By the names that NumPy and PyTorch share.

def open_device(selector: str | None, /) -> tuple[int, int, int, str]:
    """Returns an OpenCL context, its device, a queue and the device's name."""

def close_device(cl_context: int, queue: int, /) -> None: ...
def create_context(cl_context: int, device: int, params: _Params, /) -> int: ...
def create_cuda_context(ordinal: int, params: _Params, /) -> int: ...
def trim_context(context: int, /) -> None: ...
def destroy_context(context: int, /) -> None: ...
def deform_conv(axes: int, window: _Window, zero_slope: bool, /) -> object: ...
def max_pool(axes: int, kernel: _Axes, window: _Window, ceil_mode: bool, /) -> object: ...
def dcn(
    kernel: _Axes,
    window: _Window,
    groups: int,
    offset_scale: float,
    remove_center: bool,
    packed: bool,
    zero_slope: bool,
    /,
) -> object: ...
def deform_attn(
    shapes: _Axes, starts: _Axes, points: _Axes, fused: bool, zero_slope: bool, /
) -> object:
    """`shapes` has two entries for each level, and the other two have one each or are empty."""

def output_shape(operator: object, operand_shapes: list[Any], /) -> tuple[int, ...]: ...
def prepare(context: int, call: _Call, /) -> None:
    """Checks and compiles. The views need no address."""

def run_on_host(context: int, call: _Call, queue: int, /) -> None:
    """Returns when the results are in place."""

def run_on_queue(context: int, call: _Call, queue: int, events: list[int], /) -> int:
    """Starts after `events`. Returns the call's event, which the caller releases."""

def run_on_tensors(
    place: tuple[int, bool, dict[Any, object], Callable[..., Any]],
    stream_or_queue: int,
    operator: object,
    operands: tuple[Any, ...],
    output: Any,
    gradients: tuple[Any, ...] | None,
    deterministic: bool,
    allow_tf32: bool,
    /,
) -> Any:
    """For objects that behave as PyTorch's tensors; see `cldeform.torch._devices.run`.

    `place` is a context, whether the memory is CUDA's, the type codes by dtype, and `empty_like`.
    """
