"""Every name of PyTorch's that is private, or that differs between the versions we support.

PyTorch 2.4 and later have all features. 2.1 to 2.3 run in eager mode.
"""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, _jit_internal
from torch.autograd import forward_ad
from torch.library import Library
from torch.utils import flop_counter

Kernel = Callable[..., Any]
_Function = TypeVar("_Function", bound=Kernel)


def _present(holder: object, *names: str) -> tuple[str, ...]:
    return tuple(name for name in names if hasattr(holder, name))


# The dispatcher.

_Key = torch._C.DispatchKey

AUTOCAST_KEYS = _present(_Key, "AutocastCPU", "AutocastCUDA", "AutocastXPU", "AutocastMPS")

_autocast_key_set = torch._C.DispatchKeySet(_Key.Undefined)
for _name in AUTOCAST_KEYS:
    _autocast_key_set = _autocast_key_set | torch._C.DispatchKeySet(getattr(_Key, _name))

_TAGS = tuple(
    getattr(torch.Tag, name)
    for name in _present(torch.Tag, "pt2_compliant_tag", "needs_exact_strides")
)

below_autograd = torch._C._AutoDispatchBelowAutograd


def below_autocast() -> Any:
    """A context in which no operator meets its autocast kernel."""
    return torch._C._ExcludeDispatchKeyGuard(_autocast_key_set)


def is_autocast_on_cpu(name: str) -> bool:
    """Whether the CPU's autocast changes the arguments of this operator of PyTorch's."""
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", "AutocastCPU"))


def define(library: Library, schema: str, *, reads_on_host: bool = False) -> None:
    """Declares an operator that torch.compile may trace, and must call with the traced strides.

    One that reads a tensor's values on the host stays out of the compiler's CUDA graphs.
    """
    unsafe = _present(torch.Tag, "cudagraph_unsafe") if reads_on_host else ()
    if tags := (*_TAGS, *(getattr(torch.Tag, name) for name in unsafe)):
        library.define(schema, tags=tags)
    else:
        library.define(schema)


def register_fake(library: Library, name: str, kernel: Kernel) -> None:
    """`kernel` serves meta tensors and, where PyTorch can trace our operators, fake ones."""
    if hasattr(torch.library, "register_fake"):
        torch.library.register_fake(f"{library.ns}::{name}", kernel, lib=library)
    else:
        library.impl(name, kernel, "Meta")


@contextlib.contextmanager
def overridden(op: Any, kernel: Kernel, keys: Iterable[str]) -> Iterator[None]:
    """While this context lasts, `kernel` serves the keys of another library's operator."""
    namespace, name = op.name().split("::")
    library = Library(namespace, "IMPL")
    options = {}
    if "allow_override" in inspect.signature(library.impl).parameters:
        options["allow_override"] = True
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for key in keys:
                library.impl(name, kernel, key, **options)
        op._dispatch_cache.clear()  # Tracing remembers which kernel serves each key.
        yield
    finally:
        if hasattr(library, "_destroy"):  # Otherwise its end takes the kernels away.
            library._destroy()
        del library
        op._dispatch_cache.clear()


def argument_types(op: Any) -> list[str]:
    """As in the schema, but with int for SymInt."""
    return [str(argument.type) for argument in op._schema.arguments]


def has_kernel(op: Any, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


def call_kernel(op: Any, key: str, *arguments: Any) -> Any:
    """Calls the kernel that was registered under exactly this key, which may be an alias."""
    return op._op_dk(getattr(_Key, key), *arguments)


# Transforms and compilers.

functorch_is_active: Callable[[], bool] = torch._C._are_functorch_transforms_active

is_compiling: Callable[[], bool] = getattr(torch.compiler, "is_compiling", lambda: False)


def forward_mode_is_active() -> bool:
    """Whether a tensor can have a tangent at all."""
    return bool(forward_ad._current_level >= 0)


_BATCH_TESTS = [
    getattr(torch._C._functorch, name)
    for name in _present(torch._C._functorch, "is_batchedtensor", "is_legacy_batchedtensor")
]
if len(_BATCH_TESTS) == 1:
    _BATCH_TESTS.append(lambda tensor: "Batched" in torch._C._dispatch_key_set(tensor))


def is_batched(tensor: Tensor) -> bool:
    """Whether this is the gradient of a vmap, or of a vectorised Jacobian."""
    return any(test(tensor) for test in _BATCH_TESTS)


@contextlib.contextmanager
def compile_cache_tagged(tag: str) -> Iterator[None]:
    """Keeps what torch.compile stores on disk meanwhile apart from the rest.

    Versions without the setting key that cache on the graph below the dispatcher, and need no tag.
    """
    config: Any = getattr(torch.compiler, "config", None)
    if not hasattr(config, "cache_key_tag"):
        yield
        return
    before = config.cache_key_tag
    config.cache_key_tag += tag
    try:
        yield
    finally:
        config.cache_key_tag = before


def register_flops(op: Any, formula: Callable[..., int]) -> None:
    """`formula` takes the operator's arguments, with shapes for tensors, and `out_shape`."""
    counter: Any = flop_counter
    if hasattr(counter, "flop_registry"):  # In 2.4, register_flop_formula has no effect.
        counter.flop_registry[op] = counter.shape_wrapper(formula)
    else:
        counter.flop_mapping[op] = formula


BroadcastingList1 = _jit_internal.BroadcastingList1


def script_by_switch(function: Kernel, name: str, position: int, off: Kernel, on: Kernel) -> None:
    """TorchScript compiles `off` or `on` in place of the function, by a constant argument."""
    # Only the record of the pair is kept: torch.compile cannot trace the function returned here.
    chooser = _jit_internal.boolean_dispatch(
        name, position, False, on, off, off.__module__, function.__name__
    )
    _jit_internal.boolean_dispatched[function] = _jit_internal.boolean_dispatched[chooser]


def constant_while_compiling(function: _Function) -> _Function:
    """torch.compile calls this function while it traces, and keeps the result.

    The public decorator would import the compiler, which takes seconds.
    """
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


# Eager mode.

PLAIN_TYPES = (Tensor, torch.nn.Parameter)

_included_keys = torch._C._dispatch_tls_local_include_set
_USUAL_KEYS = torch._C.DispatchKeySet(_Key.BackendSelect) | torch._C.DispatchKeySet(
    _Key.ADInplaceOrView
)

if hasattr(_USUAL_KEYS, "raw_repr"):
    _UNUSUAL_BITS = ~_USUAL_KEYS.raw_repr()

    def _has_unusual_keys() -> bool:
        return bool(_included_keys().raw_repr() & _UNUSUAL_BITS)

else:

    def _has_unusual_keys() -> bool:
        return (_included_keys() - _USUAL_KEYS).highestPriorityTypeId() != _Key.Undefined


def may_be_traced() -> bool:
    """Tracers, dispatch modes and transforms all add keys to the thread's set."""
    return is_compiling() or _has_unusual_keys()


def is_plain_thread() -> bool:
    """Whether no compiler, tracer, mode, transform or profiler watches this thread's calls."""
    return not (
        may_be_traced()
        or torch._C._is_torch_function_mode_enabled()
        or torch.autograd._profiler_enabled()
        or forward_ad._current_level >= 0
    )


def is_plain_eager(tensors: Sequence[Any]) -> bool:
    """Whether the dispatcher would lead this call only through autocast and autograd."""
    if not is_plain_thread():
        return False
    for t in tensors:
        if type(t) not in PLAIN_TYPES or t.is_neg() or t._is_zerotensor():
            return False
        if not (t.is_cuda or (t.is_cpu and not t.is_quantized)):
            return False
    return True


def plain_apply(function: Any) -> Kernel:
    """`function.apply` without the Python that prepares it for torch.func."""
    apply: Kernel = super(torch.autograd.Function, function).apply
    return apply


def is_autocast_enabled(tensor: Tensor) -> bool:
    """For a CPU or CUDA tensor."""
    if tensor.is_cuda:
        return torch.is_autocast_enabled()
    if hasattr(torch, "get_autocast_dtype"):
        return torch.is_autocast_enabled("cpu")
    return torch.is_autocast_cpu_enabled()


def current_stream(device_index: int) -> int:
    """The CUstream, without the microseconds that a torch.cuda.Stream takes to make."""
    return torch._C._cuda_getCurrentRawStream(device_index)


def version(tensor: Tensor) -> int | None:
    """A count of the changes to a tensor. Those made in inference mode have none."""
    return None if tensor.is_inference() else tensor._version


def is_customised(module: torch.nn.Module) -> bool:
    """Whether calling this module does more than its class's forward."""
    hooks = module._forward_hooks or module._forward_pre_hooks or module._backward_hooks
    return bool(hooks or module._backward_pre_hooks) or "forward" in module.__dict__


# Global settings.

if hasattr(torch._C, "_get_fp32_precision_getter"):

    def allows_tf32() -> bool:
        return torch._C._get_fp32_precision_getter("cuda", "matmul") == "tf32"

else:

    def allows_tf32() -> bool:
        return bool(torch.backends.cuda.matmul.allow_tf32)


# ONNX.

try:
    from torch._subclasses.functional_tensor import FunctionalTensor

    _RETRACED: tuple[type, ...] = (FunctionalTensor,) if hasattr(torch.onnx, "ops") else ()
except ImportError:
    _RETRACED = ()


def is_lowering_to_onnx(tensor: Tensor) -> bool:
    """The exporter of torch.export's graphs traces them once more, on functional tensors."""
    return isinstance(tensor, _RETRACED) and bool(torch.onnx.is_in_onnx_export())


def is_tracing_to_onnx() -> bool:
    """Whether the TorchScript-based exporter, torch.onnx.export(dynamo=False), is at work."""
    return bool(torch.jit.is_tracing() and torch.onnx.is_in_onnx_export())


def onnx_opset() -> int | None:
    """The opset that the running export asks for. PyTorch has no public way to tell."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals.get("__name__", "").startswith("torch.onnx."):
            opset = frame.f_locals.get("opset_version")
            if isinstance(opset, int):
                return opset
        frame = frame.f_back
    return None


def traced_shape(value: Any) -> Sequence[int | None] | None:
    """What the TorchScript-based exporter knows of the shape of a value in its graph."""
    from torch.onnx import symbolic_helper

    return symbolic_helper._get_tensor_sizes(value)  # type: ignore[no-any-return]


def traced_integers(value: Any) -> Sequence[int]:
    """The entries of a constant list in that exporter's graph."""
    from torch.onnx import symbolic_helper

    return symbolic_helper._parse_arg(value, "is")  # type: ignore[no-any-return]
