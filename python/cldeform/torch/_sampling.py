"""An operator that samples at fractional positions, with its derivatives and autocast.

Convolution, DCN and attention all have one output, and a gradient like each operand.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor

from .._errors import ArgumentError
from .._gradients import Needs, needed
from .._library import native
from . import _compat, _devices, _onnx, _tensors
from ._registry import Kernel, Op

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
        reads_on_host: bool = False,
    ) -> None:
        self.positions, self._names = tuple(operands), (*operands.values(), "grad_output")
        self._operands = itemgetter(*operands)
        self._bind, self._symbolic_shape, self._new_output = bind, symbolic_shape, new_output
        self._formula = formula
        self.forward = Op(
            name,
            parameters,
            "Tensor",
            real=self._forward,
            fake=lambda *args: new_output(args[0], symbolic_shape(*args)),
            differentiable=lambda *args: _Forward.apply(self, *args),
            formula=self._checked_formula,
            to_onnx=to_onnx,
            cast=self._cast,
            reads_on_host=reads_on_host,
        )
        # `needs` has an entry for each operand, and the result a gradient for each true one.
        self._backward_op = Op(
            f"{name}_backward",
            f"Tensor grad_output, bool[] needs, {parameters}",
            "Tensor[]",
            real=self._backward,
            fake=lambda _, needs, *args: _present(_new_gradients(needs, self._operands(args))),
            differentiable=lambda *args: list(_Backward.apply(self, *args)),
            formula=self.formula_backward,
            reads_on_host=reads_on_host,
        )

    def __call__(self, *args: Any) -> Tensor:
        is_formula = torch.jit.is_tracing() and _onnx.traces_formula(self.forward.name)
        output: Tensor = self._formula(*args) if is_formula else self.forward(*args)
        return output

    def backward(self, grad_output: Tensor, needs: list[bool], *args: Any) -> list[Tensor]:
        is_batched = not _compat.is_compiling() and _compat.is_batched(grad_output)
        compute = self.formula_backward if is_batched else self._backward_op
        return compute(grad_output, needs, *args)

    def gradients(self, grad_output: Tensor, names: Needs, *args: Any) -> list[Tensor | None]:
        """For each operand, its gradient if `names` asks for it."""
        needs = needed(names, {self._names[i]: args[at] for i, at in enumerate(self.positions)})
        found = iter(self.backward(grad_output, needs, *args) if any(needs) else ())
        return [next(found) if need else None for need in needs]

    def _output_shape(self, operator: object, operands: Sequence[Any]) -> tuple[int, ...]:
        shapes = [None if tensor is None else tensor.shape for tensor in operands]
        shape: tuple[int, ...] = native().output_shape(operator, shapes)
        return shape

    def _forward(self, *args: Any) -> Tensor:
        operator, operands = self._bind(*args), self._operands(args)
        _tensors.require_one_device(self._names, operands)
        output = self._new_output(args[0], self._output_shape(operator, operands))
        _devices.run(operator, operands, output, None)
        return output

    def _backward(self, grad_output: Tensor, needs: Sequence[bool], *args: Any) -> list[Tensor]:
        operator, operands = self._bind(*args), self._operands(args)
        _tensors.require_one_device(self._names, (*operands, grad_output))
        gradients = _new_gradients(needs, operands)
        _devices.run(operator, operands, grad_output, gradients)
        return _present(gradients)

    def _checked_formula(self, *args: Any) -> Any:
        """A formula follows the offsets' shape, and would not notice that the window disagrees."""
        if type(args[0]) in _compat.PLAIN_TYPES:
            expected = self._output_shape(self._bind(*args), self._operands(args))
            if (implied := tuple(self._symbolic_shape(*args))) != expected:
                raise ArgumentError(
                    f"{self._names[1]} has shape {tuple(args[self.positions[1]].shape)}, which "
                    f"gives an output of {implied}, but the other arguments give {expected}"
                )
        with _compat.below_autocast():
            return self._formula(*args)

    def formula_backward(self, grad_output: Tensor, needs: Sequence[bool], *args: Any) -> Any:
        """The backward, in a form that PyTorch can batch and differentiate."""
        keeps_graph = torch.is_grad_enabled()
        wanted = [at for at, need in zip(self.positions, needs, strict=True) if need]
        with torch.enable_grad(), _compat.below_autocast():
            own = [_variable(arg) if at in wanted else arg for at, arg in enumerate(args)]
            output = self._formula(*own)
        variables = [own[at] for at in wanted]
        return list(torch.autograd.grad(output, variables, grad_output, create_graph=keeps_graph))

    def _cast(self, *args: Any) -> list[Any]:
        cast, data_type = list(args), args[0].dtype
        for at, name in zip(self.positions, self._names, strict=False):
            tensor = args[at]
            if tensor is not None and tensor.dtype != data_type and tensor.is_floating_point():
                stays_wide = data_type.itemsize == 2 and name not in _PARAMETERS
                cast[at] = tensor.to(torch.float32 if stays_wide else data_type)
        return cast


def _new_gradients(needs: Sequence[bool], operands: Sequence[Any]) -> list[Tensor | None]:
    return [torch.empty_like(t) if need else None for t, need in zip(operands, needs, strict=True)]


def _present(tensors: Sequence[Tensor | None]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor is not None]


def _variable(tensor: Tensor) -> Tensor:
    """A tensor to differentiate by, which counts only the uses that are made of it from here on."""
    return tensor.view_as(tensor) if tensor.requires_grad else tensor.detach().requires_grad_()


def _save(ctx: Any, op: SamplingOp, args: Sequence[Any], *extra: Tensor) -> None:
    ctx.op, ctx.settings = op, list(args)
    ctx.save_for_backward(*[args[at] for at in op.forward.tensor_positions], *extra)
    for at in op.forward.tensor_positions:
        ctx.settings[at] = None


def _saved(ctx: Any) -> tuple[list[Any], Sequence[Tensor]]:
    args, tensors, positions = (
        ctx.settings.copy(),
        ctx.saved_tensors,
        ctx.op.forward.tensor_positions,
    )
    for at, tensor in zip(positions, tensors, strict=False):
        args[at] = tensor
    return args, tensors[len(positions) :]


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, op: SamplingOp, compute: Kernel, *args: Any) -> Any:
        _save(ctx, op, args)
        return compute(*args)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Any:
        wanted = ctx.needs_input_grad
        needs = [wanted[2 + at] for at in ctx.op.positions]
        gradients = iter(ctx.op.backward(grad_output, needs, *_saved(ctx)[0]))
        return tuple([next(gradients) if need else None for need in wanted])


class _Backward(torch.autograd.Function):
    """The first derivatives come from the library, and their own from the formula."""

    @staticmethod
    def forward(
        ctx: Any, op: SamplingOp, compute: Kernel, grad_output: Tensor, needs: Any, *args: Any
    ) -> Any:
        _save(ctx, op, args, grad_output)
        ctx.needs = needs
        return tuple(compute(grad_output, needs, *args))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        args, (grad_output,) = _saved(ctx)
        wanted, keeps_graph = ctx.needs_input_grad, torch.is_grad_enabled()
        given = zip((grad_output, ctx.needs, *args), wanted[2:], strict=True)
        with torch.enable_grad():
            own = [_variable(arg) if need else arg for arg, need in given]
            firsts = ctx.op.formula_backward(*own)
        variables = [arg for arg, need in zip(own, wanted[2:], strict=True) if need]
        # The bias's gradient, for one, may depend on none of the variables.
        live = [at for at, first in enumerate(firsts) if first.requires_grad]
        seconds = iter(
            torch.autograd.grad(
                [firsts[at] for at in live],
                variables,
                [grads[at] for at in live],
                create_graph=keeps_graph,
                allow_unused=True,
            )
            if live
            else ()
        )
        return tuple(next(seconds, None) if need else None for need in wanted)
