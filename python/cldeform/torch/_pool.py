"""Max pooling as functions and modules, with PyTorch's arguments."""

# The modules' forward has no return type, since TorchScript must infer it from return_indices.
# mypy: allow-incomplete-defs, allow-untyped-defs

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .._window import Size
from . import _compat
from ._pool_ops import PoolOps
from ._settings import as_list

_DOC = """Max pooling over {0} spatial axes. Replaces torch.nn.functional.max_pool{0}d.

The input is (N, C, in...) or (C, in...). With `return_indices`, returns the output and int64
indices that count row-major through one channel, as PyTorch's do.
"""


def _make_function(axes: int) -> Callable[..., Any]:
    ops, name = PoolOps(axes), f"max_pool{axes}d"
    values_op = getattr(torch.ops.cldeform, name)
    indices_op = getattr(torch.ops.cldeform, f"{name}_with_indices")

    def max_pool(
        input: Tensor,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        dilation: Size = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        window = (kernel_size, kernel_size if stride is None else stride, padding, dilation)
        if _compat.is_tracing_to_onnx():
            return getattr(nn.functional, name)(input, *window, ceil_mode, return_indices)
        op = ops.with_indices if return_indices else ops.values
        return op(input, *[as_list(value) for value in window], ceil_mode)

    max_pool.__name__ = max_pool.__qualname__ = name
    max_pool.__doc__ = _DOC.format(axes)
    with contextlib.suppress(ImportError):  # PyTorch is retiring TorchScript.
        from ._pool_script import make_scriptable

        make_scriptable(max_pool, values_op, indices_op)
    return max_pool


max_pool1d = _make_function(1)
max_pool2d = _make_function(2)
max_pool3d = _make_function(3)


class MaxPool1d(nn.MaxPool1d):
    """Replaces torch.nn.MaxPool1d."""

    def forward(self, input: Tensor):
        kernel, stride, padding = self.kernel_size, self.stride, self.padding
        return max_pool1d(
            input, kernel, stride, padding, self.dilation, self.ceil_mode, self.return_indices
        )


class MaxPool2d(nn.MaxPool2d):
    """Replaces torch.nn.MaxPool2d."""

    def forward(self, input: Tensor):
        kernel, stride, padding = self.kernel_size, self.stride, self.padding
        return max_pool2d(
            input, kernel, stride, padding, self.dilation, self.ceil_mode, self.return_indices
        )


class MaxPool3d(nn.MaxPool3d):
    """Replaces torch.nn.MaxPool3d."""

    def forward(self, input: Tensor):
        kernel, stride, padding = self.kernel_size, self.stride, self.padding
        return max_pool3d(
            input, kernel, stride, padding, self.dilation, self.ceil_mode, self.return_indices
        )
