"""An operator that samples at fractional positions, with its derivatives and autocast.

Convolution, DCN and attention all have one output, and a gradient like each operand.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._errors import UnsupportedError
from .._gradients import Needs, needed
from . import _compat, _devices, _onnx
from ._derivatives import Backward, variable
from ._registry import Kernel, Op
from ._settings import as_list, is_literal

Operands = tuple[Any, ...]  # Tensors, or None, in the extension's order.

_PLAIN = {*_compat.PLAIN_TYPES, type(None)}
_KEPT_CALLS = 1024

# Under autocast these take the data's type. Other operands are never rounded to 16 bits.
_PARAMETERS = ("weight", "bias")


class SamplingOp:
    """The callables take the arguments of `parameters`, the first of which is the sampled data.

    Args:
        operands: The names of the differentiable arguments, by position, in the extension's order.
        bind: Returns the extension's operator.
        symbolic_shape: The output's shape, read off the operands.
        new_output: Makes the output from the data and that shape.

    The others are as for `Op`.
    """

    def __init__(
        self,
        name: str,
        parameters: str,
        *,
        operands: Mapping[int, str],
        bind: Callable[..., object],
        symbolic_shape: Callable[..., Sequence[int]],
        formula: Kernel,
        to_onnx: Kernel,
        new_output: Callable[[Tensor, Sequence[int]], Tensor] = Tensor.new_empty,
        read_on_host: Sequence[str] = (),
    ) -> None:
        self.positions, self._names = tuple(operands), tuple(operands.values())
        declared = enumerate(parameters.split(", "))
        # For each other argument: its position, and whether it is a list.
        self._settings = [(at, "[" in p.split()[0]) for at, p in declared if at not in operands]
        self._bind, self.new_output = bind, new_output
        self._formula = formula
        self._calls: dict[object, _Call] = {}
        self.forward = Op(
            name,
            parameters,
            "Tensor",
            real=self._forward,
            fake=lambda *args: new_output(args[0], symbolic_shape(*args)),
            differentiable=self._differentiable,
            formula=self._checked_formula,
            to_onnx=to_onnx,
            cast=lambda *args: self.with_operands(args, self._cast(self._operands(args))),
            read_on_host=read_on_host,
        )
        # `needs` has an entry for each operand, and the result a gradient for each true one.
        self._backward_op = Op(
            f"{name}_backward",
            f"Tensor grad_output, bool[] needs, {parameters}",
            "Tensor[]",
            real=self._backward,
            fake=self._fake_backward,
            differentiable=lambda *args: list(Backward.apply(self.formula_backward, *args)),
            formula=self.formula_backward,
            read_on_host=read_on_host,
        )

    def __call__(self, operands: Operands, settings: tuple[Any, ...]) -> Any:
        """`settings` are the other arguments, in their order and in any form that users give.

        The host's time for a call is mostly Python's, so a plain eager one does as little as it
        can: it finds its settings bound, and goes from autograd straight to the extension.
        """
        data = operands[0]
        if (
            _compat.is_plain_thread()
            and {*map(type, operands)} <= _PLAIN
            and (data.is_cuda or data.is_cpu)
        ):
            if _compat.is_autocast_enabled(data):
                operands = self._cast(operands)
            if list in map(type, settings):
                settings = tuple([tuple(s) if type(s) is list else s for s in settings])
            try:
                call = self._calls[settings, data.shape]
            except (KeyError, TypeError):
                call = None
            call = call or self._new_call(operands, settings)
            output = _apply(call, *operands) if torch.is_grad_enabled() else call.forward(operands)
        elif torch.jit.is_tracing() and _onnx.traces_formula(self.forward.name):
            output = self._formula(*self._arguments(operands, settings))
        else:
            output = self.forward(*self._arguments(operands, settings))
        return output

    def _operands(self, args: Sequence[Any]) -> Operands:
        return tuple([args[at] for at in self.positions])

    def with_operands(self, args: Sequence[Any], operands: Sequence[Any]) -> list[Any]:
        changed = list(args)
        for index, at in enumerate(self.positions):
            changed[at] = operands[index]
        return changed

    def _arguments(self, operands: Operands, settings: Sequence[Any]) -> list[Any]:
        args: list[Any] = [None] * (len(operands) + len(settings))
        for index, (at, is_list) in enumerate(self._settings):
            args[at] = as_list(settings[index]) if is_list else settings[index]
        return self.with_operands(args, operands)

    def _new_call(self, operands: Operands, settings: tuple[Any, ...]) -> "_Call":
        args = self._arguments(operands, settings)
        call = _Call(self, args, self.forward.below_autograd, self._bind(*args))
        if is_literal(settings):
            if len(self._calls) >= _KEPT_CALLS:
                self._calls.clear()
            self._calls[settings, operands[0].shape] = call
        return call

    def _differentiable(self, compute: Kernel, *args: Any) -> Any:
        return _Forward.apply(_Call(self, args, compute, None), *self._operands(args))

    def backward(self, grad_output: Tensor, needs: list[bool], *args: Any) -> list[Tensor]:
        is_batched = not _compat.is_compiling() and _compat.is_batched(grad_output)
        compute = self.formula_backward if is_batched else self._backward_op
        gradients: list[Tensor] = compute(grad_output, needs, *args)
        return gradients

    def gradients(
        self, grad_output: Tensor, names: Needs, operands: Operands, settings: tuple[Any, ...]
    ) -> list[Tensor | None]:
        """For each operand, its gradient if `names` asks for it."""
        needs = needed(names, dict(zip(self._names, operands, strict=True)))
        args = self._arguments(operands, settings)
        return _spread(self.backward(grad_output, needs, *args) if any(needs) else (), needs)

    def _forward(self, *args: Any) -> Any:
        return _devices.run(self._bind(*args), self._operands(args), self.new_output, None)

    def _backward(self, grad_output: Tensor, needs: Sequence[bool], *args: Any) -> list[Tensor]:
        found = _devices.run(self._bind(*args), self._operands(args), grad_output, tuple(needs))
        return [gradient for gradient in found if gradient is not None]

    def _fake_backward(self, _: Tensor, needs: Sequence[bool], *args: Any) -> list[Tensor]:
        wanted = zip(self._operands(args), needs, strict=True)
        return [torch.empty_like(operand) for operand, need in wanted if need]

    def _checked_formula(self, *args: Any) -> Any:
        """A formula would broadcast or reshape operands that the library refuses."""
        if type(args[0]) in _compat.PLAIN_TYPES:
            _devices.check(self._bind(*args), self._operands(args))
        with _compat.below_autocast():
            return self._formula(*args)

    def formula_backward(self, grad_output: Tensor, needs: Sequence[bool], *args: Any) -> Any:
        """The backward, in a form that PyTorch can batch and differentiate."""
        keeps_graph = torch.is_grad_enabled()
        wanted = [at for at, need in zip(self.positions, needs, strict=True) if need]
        if _compat.functorch_is_active():  # It lets nothing start to require a gradient.

            def of_wanted(*tensors: Tensor) -> Any:
                changed = dict(zip(wanted, tensors, strict=True))
                return self._checked_formula(*(changed.get(at, arg) for at, arg in enumerate(args)))

            return list(torch.func.vjp(of_wanted, *(args[at] for at in wanted))[1](grad_output))
        with torch.enable_grad(), _compat.below_autocast():
            own = [variable(arg) if at in wanted else arg for at, arg in enumerate(args)]
            output = self._formula(*own)
        variables = [own[at] for at in wanted]
        return list(torch.autograd.grad(output, variables, grad_output, create_graph=keeps_graph))

    def _cast(self, operands: Operands) -> Operands:
        cast, data_type = list(operands), operands[0].dtype
        for at, tensor in enumerate(operands):
            if tensor is not None and tensor.dtype != data_type and tensor.is_floating_point():
                stays_wide = data_type.itemsize == 2 and self._names[at] not in _PARAMETERS
                cast[at] = tensor.to(torch.float32 if stays_wide else data_type)
        return tuple(cast)


def _spread(gradients: Sequence[Tensor], needs: Sequence[bool]) -> list[Tensor | None]:
    found = iter(gradients)
    return [next(found) if need else None for need in needs]


class _Call:
    """A call without its operands.

    With a bound `operator` it tries the extension first. `compute` serves for all the rest.
    """

    def __init__(
        self, op: SamplingOp, args: Sequence[Any], compute: Kernel, operator: object
    ) -> None:
        self._op, self._compute, self._operator = op, compute, operator
        self._args = op.with_operands(args, [None] * len(op.positions))
        self.other_tensors = [arg for arg in self._args if isinstance(arg, Tensor)]

    def forward(self, operands: Operands) -> Any:
        if self._operator:
            try:
                return _devices.run(self._operator, operands, self._op.new_output, None)
            except UnsupportedError:
                pass
        return self._compute(*self._op.with_operands(self._args, operands))

    def backward(self, grad_output: Tensor, needs: tuple[bool, ...], saved: Operands) -> Any:
        operands = saved[: len(needs)]
        if (
            self._operator
            and _compat.is_plain_thread()
            and not torch.is_grad_enabled()
            and {type(grad_output), *map(type, operands)} <= _PLAIN
        ):
            try:
                return _devices.run(self._operator, operands, grad_output, needs)
            except UnsupportedError:
                pass
        args = self._op.with_operands(self._args, operands)
        return _spread(self._op.backward(grad_output, list(needs), *args), needs)


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *operands: Any) -> Any:
        ctx.call = call
        # The others only so that autograd notices a change to them.
        ctx.save_for_backward(*operands, *call.other_tensors)
        return call.forward(operands)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Any:
        return None, *ctx.call.backward(grad_output, ctx.needs_input_grad[1:], ctx.saved_tensors)


_apply = _compat.plain_apply(_Forward)
