"""Registers max pooling with the dispatcher. An input may lack the batch axis, as in PyTorch."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _operators
from .._errors import ArgumentError
from .._library import native
from .._window import sizes
from . import _compat, _devices, _tensors
from ._registry import Kernel, Op
from ._settings import remembered


@remembered
def _bind(axes: int, *window: Any) -> object:
    kernel_size, stride, padding, dilation, ceil_mode = window
    kernel = sizes("kernel_size", kernel_size, axes)
    pads = sizes("padding", padding, axes, lowest=0)
    # The C library allows more padding than PyTorch does.
    if any(2 * pad > size for pad, size in zip(pads, kernel, strict=True)):
        raise ArgumentError(
            f"pad should be at most half of kernel size, but padding is {pads} and "
            f"kernel_size is {kernel}"
        )
    return _operators.max_pool(axes, kernel, stride or None, pads, dilation, ceil_mode)


def _widen_on_cpu(input: Tensor, *window: Any) -> tuple[Any, ...]:
    widens = input.is_cpu and input.dtype in (torch.float16, torch.bfloat16)
    return input.float() if widens else input, *window


class PoolOps:
    """`window` is always kernel_size, stride, padding, dilation and ceil_mode."""

    def __init__(self, axes: int) -> None:
        self.axes = axes
        name = f"max_pool{axes}d"
        lists = ("kernel_size", "stride", "padding", "dilation")
        window = "".join(f"int[{axes}] {entry}, " for entry in lists) + "bool ceil_mode"
        pytorch_values, pytorch_pair = self._pytorchs(name), self._pytorchs(f"{name}_with_indices")
        self._pytorch_pair = pytorch_pair
        self.with_indices = Op(
            f"{name}_with_indices",
            f"Tensor input, {window}",
            "(Tensor, Tensor)",
            real=lambda *args: self._forward(True, *args),
            fake=self._fake_forward,
            differentiable=lambda *args: _Forward.apply(self, *args),
            formula=pytorch_pair,
            to_onnx=pytorch_pair,
        )
        self.values = Op(
            name,
            f"Tensor input, {window}",
            "Tensor",
            real=lambda *args: self._forward(False, *args)[0],
            fake=lambda *args: self._fake_forward(*args)[0],
            differentiable=lambda _, *args: self.with_indices(*args)[0],
            formula=pytorch_values,
            to_onnx=pytorch_values,
            # PyTorch's autocast widens the input of this one function, on the CPU alone.
            cast=_widen_on_cpu if _compat.is_autocast_on_cpu(name) else None,
        )
        self.values.implement("QuantizedCPU", pytorch_values)
        self.backward = Op(
            f"{name}_backward",
            f"Tensor grad_output, Tensor indices, SymInt[] input_shape, {window}",
            "Tensor",
            real=self._backward,
            fake=lambda grad, indices, shape, *_: self._new_like(indices, shape, grad.dtype),
            differentiable=lambda *args: _Backward.apply(self, *args),
            formula=self._scatter,
        )

    def _pytorchs(self, name: str) -> Kernel:
        def pool(input: Tensor, *window: Any) -> Any:
            *lists, ceil_mode = window
            per_axis = (entries * self.axes if len(entries) == 1 else entries for entries in lists)
            return getattr(torch.ops.aten, name)(input, *per_axis, ceil_mode)

        return pool

    def _batched(self, tensor: Tensor) -> Tensor:
        return tensor[None] if tensor.dim() == self.axes + 1 else tensor

    def _new_like(self, like: Tensor, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        if like.dim() == self.axes + 1:
            return like.new_empty(shape, dtype=dtype)
        return _tensors.new_image(like, shape, dtype)

    def _forward(self, with_indices: bool, input: Tensor, *window: Any) -> tuple[Tensor, Any]:
        operator, batch = _bind(self.axes, *window), self._batched(input)
        shape = native().output_shape(operator, [batch.shape, None])[-input.dim() :]
        output = self._new_like(input, shape, input.dtype)
        indices = self._new_like(input, shape, torch.int64) if with_indices else None
        operands = batch, None if indices is None else self._batched(indices)
        _devices.run(operator, operands, self._batched(output), None)
        return output, indices

    def _fake_forward(self, input: Tensor, *window: Any) -> tuple[Tensor, Tensor]:
        """C cannot take symbolic sizes, so PyTorch's own pooling supplies the shape."""
        shape = self._pytorch_pair(input.detach(), *window)[0].shape
        return self._new_like(input, shape, input.dtype), self._new_like(input, shape, torch.int64)

    def _backward(
        self, grad_output: Tensor, indices: Tensor, input_shape: Sequence[int], *window: Any
    ) -> Tensor:
        grad_input = self._new_like(indices, input_shape, grad_output.dtype)
        operands, gradients = (None, self._batched(indices)), (self._batched(grad_input), False)
        _devices.run(_bind(self.axes, *window), operands, self._batched(grad_output), gradients)
        return grad_input

    def _scatter(
        self, grad_output: Tensor, indices: Tensor, input_shape: Sequence[int], *_: Any
    ) -> Tensor:
        places = indices.flatten(-self.axes).long()
        terms = grad_output.flatten(-self.axes).masked_fill(places < 0, 0)
        sums = terms.new_zeros(input_shape).flatten(-self.axes)
        return sums.scatter_add(-1, places.clamp(min=0), terms).reshape(input_shape)


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ops: PoolOps, compute: Kernel, input: Tensor, *window: Any) -> Any:
        output, indices = compute(input, *window)
        ctx.ops, ctx.input_shape, ctx.window = ops, input.shape, window
        ctx.mark_non_differentiable(indices)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(indices)
        return output, indices

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor | None, _: None) -> Any:
        grad_input = None
        if grad_output is not None:
            (indices,) = ctx.saved_tensors
            grad_input = ctx.ops.backward(grad_output, indices, ctx.input_shape, *ctx.window)
        return None, None, grad_input, *(None for _ in ctx.window)


class _Backward(torch.autograd.Function):
    """The backward is linear, and its own derivative picks the values at the indices."""

    @staticmethod
    def forward(ctx: Any, ops: PoolOps, compute: Kernel, *args: Any) -> Any:
        ctx.axes = ops.axes
        ctx.save_for_backward(args[1])
        return compute(*args)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (indices,) = ctx.saved_tensors
        places = indices.flatten(-ctx.axes).long()
        picked = grad.reshape(*grad.shape[: -ctx.axes], math.prod(grad.shape[-ctx.axes :]))
        picked = picked.gather(-1, places.clamp(min=0))
        picked = picked.masked_fill(places < 0, 0).reshape(indices.shape)
        return None, None, picked, *(None for _ in ctx.needs_input_grad[3:])
