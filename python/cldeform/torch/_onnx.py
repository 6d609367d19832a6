"""Exports to ONNX's standard nodes.

Convolution becomes DeformConv from opset 19 on. Before that, and for the operators that have no
node, the formula is exported. Each function takes the arguments of its operator's schema.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._window import sizes
from . import _compat, _formulas

_OPSET = 19  # The first that has DeformConv.

dcnv3 = _formulas.dcnv3
dcnv4 = _formulas.dcnv4


def _has_node() -> bool:
    return (_compat.onnx_opset() or _OPSET) >= _OPSET


def traces_formula(name: str) -> bool:
    """Whether the TorchScript-based exporter is at work, and needs this operator's formula.

    That exporter records operators before their kernels run, so the Python functions must ask.
    """
    return _compat.is_tracing_to_onnx() and not (name.startswith("deform_conv") and _has_node())


def _attributes(shapes: Sequence[Sequence[int]], window: Sequence[Any]) -> dict[str, Any]:
    """From the shapes of input, offset and weight, and from stride, padding and dilation."""
    input_shape, offset_shape, weight_shape = shapes
    stride, padding, dilation = window
    kernel = [int(size) for size in weight_shape[2:]]
    axes = len(kernel)
    return {
        "kernel_shape": kernel,
        "strides": list(sizes("stride", stride, axes)),
        "pads": list(sizes("padding", padding, axes, lowest=0)) * 2,
        "dilations": list(sizes("dilation", dilation, axes)),
        "group": int(input_shape[1]) // int(weight_shape[1]),
        "offset_group": int(offset_shape[1]) // (math.prod(kernel) * axes),
    }


def deform_conv(*arguments: Any) -> Tensor:
    """Returns the placeholder that becomes the node."""
    if not _has_node():
        return _formulas.deform_conv(*arguments)
    input, offset, weight, bias, *window, mask = arguments[:8]
    operands = (input, weight, offset, bias, mask)
    return torch.onnx.ops.symbolic(
        "DeformConv",
        [None if tensor is None else tensor.to(input.dtype) for tensor in operands],
        _attributes((input.shape, offset.shape, weight.shape), window),
        dtype=input.dtype,
        shape=(input.shape[0], weight.shape[0], *offset.shape[2:]),
        version=_OPSET,
    )


def _traced_deform_conv(graph: Any, *arguments: Any) -> Any:
    input, offset, weight, bias, *window, mask = arguments[:8]
    shapes: list[Any] = [_compat.traced_shape(value) for value in (input, offset, weight)]
    if any(shape is None or shape[1] is None for shape in shapes):
        raise RuntimeError("DeformConv needs fixed channel counts; export with dynamo=True")
    constants = [_compat.traced_integers(value) for value in window]
    attributes = {f"{key}_i": value for key, value in _attributes(shapes, constants).items()}
    # The node has one type for all its operands, where ours may have wider offsets and masks.
    others = [
        value if value.node().mustBeNone() else graph.op("CastLike", value, input)
        for value in (weight, offset, bias, mask)
    ]
    return graph.op("DeformConv", input, *others, **attributes)


def register_traced_deform_conv(name: str) -> None:
    """For the TorchScript-based exporter, torch.onnx.export(dynamo=False)."""
    with contextlib.suppress(ImportError):  # PyTorch is retiring that exporter.
        from torch.onnx.utils import register_custom_op_symbolic

        # PyTorch 2.1 takes the first parameter's annotation for a class, so there is none.
        register_custom_op_symbolic(f"cldeform::{name}", lambda *a: _traced_deform_conv(*a), _OPSET)
