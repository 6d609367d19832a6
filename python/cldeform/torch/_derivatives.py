"""Second derivatives of the sampling operators."""

from typing import Any

import torch
from torch import Tensor

from ._compat import Kernel


def variable(tensor: Tensor) -> Tensor:
    """A tensor to differentiate by, which counts only the uses that are made of it from here on."""
    return tensor.view_as(tensor) if tensor.requires_grad else tensor.detach().requires_grad_()


class Backward(torch.autograd.Function):
    """A backward whose results come from `compute`, and their derivatives from `formula`."""

    @staticmethod
    def forward(ctx: Any, formula: Kernel, compute: Kernel, *args: Any) -> Any:
        ctx.formula = formula
        ctx.settings = [None if isinstance(arg, Tensor) else arg for arg in args]
        ctx.save_for_backward(*(arg if isinstance(arg, Tensor) else None for arg in args))
        return tuple(compute(*args))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        saved = zip(ctx.saved_tensors, ctx.settings, strict=True)
        args = [setting if tensor is None else tensor for tensor, setting in saved]
        wanted, keeps_graph = ctx.needs_input_grad, torch.is_grad_enabled()
        given = zip(args, wanted[2:], strict=True)
        with torch.enable_grad():
            own = [variable(arg) if need else arg for arg, need in given]
            firsts = ctx.formula(*own)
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
