"""The forward and backward calls that are timed against ours.

A backward that PyTorch has as one operator is called directly, so autograd adds nothing to it,
unless ours is timed from Python too.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .bench import Layer
from .formulas import Formula, Operands, make_formula, max_pool, uses_torchvision
from .timing import Call


class Calls(NamedTuple):
    forward: Call
    backward: Call


def peer_name(layer: Layer) -> str:
    if layer.operator == "max-pool":
        return "PyTorch"
    return "torchvision" if uses_torchvision(layer) else "grid_sample"


def _leaves(operands: Operands) -> Operands:
    """An encoder's reference points are constants."""
    return {name: t.detach().requires_grad_(name != "references") for name, t in operands.items()}


def _through_autograd(formula: Formula, operands: Operands, grad_output: Tensor) -> Calls:
    leaves = _leaves(operands)
    output, variables = formula(leaves), [t for t in leaves.values() if t.requires_grad]
    return Calls(
        lambda: formula(operands),
        lambda: torch.autograd.grad(output, variables, grad_output, retain_graph=True),
    )


def as_in_training(formula: Formula, operands: Operands, grad_output: Tensor) -> Calls:
    """The forward, too, is recorded for autograd."""
    return _through_autograd(formula, _leaves(operands), grad_output)


def backward_node(output: Tensor, grad_output: Tensor, layer: Layer) -> Call:
    """Our backward as autograd's engine calls it. The engine's start is once a pass, not a call."""
    kept: Any = output  # The node and its saved tensors last only as long as this does.
    grads = (grad_output, None) if layer.operator == "max-pool" else (grad_output,)
    return lambda: kept.grad_fn.apply(*grads)


def public(layer: Layer, operands: Operands, grad_output: Tensor) -> Calls:
    return as_in_training(make_formula(layer, operands), operands, grad_output)


def _torchvision(layer: Layer, operands: Operands, grad_output: Tensor) -> Calls:
    arguments = (
        operands["input"],
        operands["weight"],
        operands["offset"],
        operands.get("mask", grad_output.new_zeros(layer.n, 1)),
        operands.get("bias", grad_output.new_zeros(layer.k)),
        *layer.stride,
        *layer.padding,
        *layer.dilation,
        layer.groups,
        layer.offset_groups,
        "mask" in operands,
    )
    return Calls(
        lambda: torch.ops.torchvision.deform_conv2d(*arguments),
        lambda: torch.ops.torchvision._deform_conv2d_backward(grad_output, *arguments),
    )


def _pooling(layer: Layer, values: Tensor, grad_output: Tensor) -> Calls:
    indices = max_pool(layer, values)[1]
    window = [layer.kernel, layer.stride, layer.padding, layer.dilation]
    if len(layer.size) == 1:  # PyTorch itself runs these as 2-D.
        values, grad_output, indices = (t.unsqueeze(2) for t in (values, grad_output, indices))
        window = [[first, *rest] for first, rest in zip((1, 1, 0, 1), window, strict=True)]
    name = f"max_pool{values.dim() - 2}d_with_indices"
    forward, backward = getattr(torch.ops.aten, name), getattr(torch.ops.aten, f"{name}_backward")
    return Calls(
        lambda: forward.default(values, *window, bool(layer.ceil)),
        lambda: backward.default(grad_output, values, *window, bool(layer.ceil), indices),
    )


def eager(layer: Layer, operands: Operands, grad_output: Tensor) -> Calls:
    if layer.operator == "max-pool":
        return _pooling(layer, operands["input"], grad_output)
    if uses_torchvision(layer):
        return _torchvision(layer, operands, grad_output)
    return _through_autograd(make_formula(layer, operands), operands, grad_output)


def compiled(layer: Layer, operands: Operands, grad_output: Tensor) -> Calls:
    """The grid_sample formulation under torch.compile, specialised on this layer's shapes."""
    torch.compiler.reset()
    # A backward that reuses its saved tensors' memory could run only once.
    torch._functorch.config.donated_buffer = False
    formula = torch.compile(make_formula(layer, operands), fullgraph=True, dynamic=False)
    return _through_autograd(formula, operands, grad_output)


def ordinary_convolution(layer: Layer, operands: Operands, grad_output: Tensor) -> Calls:
    """The same shape with no offsets, which on an NVIDIA GPU is cuDNN's work."""
    values, weight, bias = operands["input"], operands["weight"], operands.get("bias")
    window = (layer.stride, layer.padding, layer.dilation, False, [0] * len(layer.size))
    wanted = [True, True, bias is not None]
    return Calls(
        lambda: torch.ops.aten.convolution.default(values, weight, bias, *window, layer.groups),
        lambda: torch.ops.aten.convolution_backward.default(
            grad_output, values, weight, [layer.k], *window, layer.groups, wanted
        ),
    )
