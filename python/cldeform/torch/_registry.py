"""Defines operators in the `cldeform` namespace of PyTorch's dispatcher.

Saved TorchScript and exported programs refer to the names and schemas, so a schema may only gain
parameters at its end, with defaults.
"""

import ast
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from .._errors import ArgumentError
from . import _compat, _devices

Kernel = Callable[..., Any]

library = torch.library.Library("cldeform", "DEF")


class Op:
    """An operator. Its callables take all its arguments, the first of which is a tensor.

    Args:
        parameters: In the dispatcher's schema language, as `returns` is.
        real: Computes the results.
        fake: Makes results of the right shapes, for tracing.
        differentiable: Records the call for autograd. Before the arguments it gets the function
            that computes the results.
        formula: The same in PyTorch's own operators, for torch.func and forward mode.
        to_onnx: Runs in place of the operator under the ONNX exporter.
        cast: Makes the arguments that the operator gets under autocast.
        read_on_host: The tensors whose values the host reads. They may be on any device.
    """

    def __init__(
        self,
        name: str,
        parameters: str,
        returns: str,
        *,
        real: Kernel,
        fake: Kernel,
        differentiable: Kernel,
        formula: Kernel,
        to_onnx: Kernel | None = None,
        cast: Callable[..., Sequence[Any]] | None = None,
        read_on_host: Sequence[str] = (),
    ) -> None:
        self.name = name
        declared = parameters.split(", ")
        tensors = {at: p.split()[1] for at, p in enumerate(declared) if p.startswith("Tensor")}
        self._tensor_positions = list(tensors)
        self._defaults = [ast.literal_eval(p.partition("=")[2] or "None") for p in declared]
        operands = {at: entry for at, entry in tensors.items() if entry not in read_on_host}
        self._real = _devices.on_any_device(real, operands)
        self._fake, self._differentiable = fake, differentiable
        self._formula, self._to_onnx, self._cast = formula, to_onnx, cast

        schema = f"{name}({parameters}) -> {returns}"
        _compat.define(library, schema, reads_on_host=bool(read_on_host))
        self._dispatch = getattr(torch.ops.cldeform, name).default
        self.implement("CompositeExplicitAutograd", self._real)
        self.implement("Autograd", self._autograd_kernel)
        _compat.register_fake(library, name, self._with_defaults(self._fake_kernel))
        for key in _compat.AUTOCAST_KEYS if cast else ():
            self.implement(key, self._autocast_kernel)

    def implement(self, key: str, kernel: Kernel) -> None:
        library.impl(self.name, self._with_defaults(kernel), key)

    def __call__(self, *args: Any) -> Any:
        """Takes every argument.

        Each trip through the dispatcher to a Python kernel costs as much as a launch or two, and a
        call makes up to three. So a call that nothing watches or transforms does without.
        """
        tensors = self._tensors(args)
        if not _compat.is_plain_eager(tensors):
            return self._dispatch(*args)
        if self._cast and _compat.is_autocast_enabled(args[0]):
            args = tuple(self._cast(*args))
        if _records_gradients(tensors):
            return self._differentiable(self._real, *args)
        return self._real(*args)

    def _tensors(self, args: Sequence[Any]) -> list[Any]:
        return [args[at] for at in self._tensor_positions if args[at] is not None]

    def _with_defaults(self, kernel: Kernel) -> Kernel:
        """The dispatcher leaves out the last arguments where they have their defaults."""
        return lambda *args: kernel(*args, *self._defaults[len(args) :])

    def below_autograd(self, *args: Any) -> Any:
        with _compat.below_autograd():
            return self._dispatch(*args)

    def _autograd_kernel(self, *args: Any) -> Any:
        """Stands in for torch.library.register_autograd, which drops tangents without a word."""
        if self._to_onnx and _compat.is_lowering_to_onnx(args[0]):
            return self._to_onnx(*args)
        tensors = self._tensors(args)
        compute = self._real if _compat.is_plain_eager(tensors) else self.below_autograd
        records = _records_gradients(tensors)
        if (records and _compat.functorch_is_active()) or _has_tangent(tensors):
            return self._formula(*args)
        return self._differentiable(compute, *args) if records else compute(*args)

    def _autocast_kernel(self, *args: Any) -> Any:
        assert self._cast
        with _compat.below_autocast():
            return self._dispatch(*self._cast(*args))

    def _fake_kernel(self, *args: Any) -> Any:
        """One meta tensor among real ones leads here too, and would get uninitialised results."""
        if not args[0].is_meta and any(tensor.is_meta for tensor in self._tensors(args)):
            raise ArgumentError(
                f"Expected all tensors to be on the same device, but cldeform::{self.name} got "
                f"some on {args[0].device} and some on meta"
            )
        return self._fake(*args)


def _records_gradients(tensors: Sequence[torch.Tensor]) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def _has_tangent(tensors: Sequence[torch.Tensor]) -> bool:
    return _compat.forward_mode_is_active() and any(
        forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors
    )
