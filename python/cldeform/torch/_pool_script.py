"""Gives TorchScript the pooling functions in the form it needs: one for each return type."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Optional

from torch import Tensor

from . import _compat

# TorchScript knows this name as "an integer or a list of any length".
if TYPE_CHECKING:
    BroadcastingList1 = list
else:
    BroadcastingList1 = _compat.BroadcastingList1


def make_scriptable(function: Callable[..., Any], values_op: Any, indices_op: Any) -> None:
    def scripted_values(
        input: Tensor,
        kernel_size: BroadcastingList1[int],
        stride: Optional[BroadcastingList1[int]] = None,  # noqa: UP045
        padding: BroadcastingList1[int] = 0,  # type: ignore[assignment]
        dilation: BroadcastingList1[int] = 1,  # type: ignore[assignment]
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Tensor:
        step = kernel_size if stride is None else stride
        output: Tensor = values_op(input, kernel_size, step, padding, dilation, ceil_mode)
        return output

    def scripted_pair(
        input: Tensor,
        kernel_size: BroadcastingList1[int],
        stride: Optional[BroadcastingList1[int]] = None,  # noqa: UP045
        padding: BroadcastingList1[int] = 0,  # type: ignore[assignment]
        dilation: BroadcastingList1[int] = 1,  # type: ignore[assignment]
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> tuple[Tensor, Tensor]:
        step = kernel_size if stride is None else stride
        output, indices = indices_op(input, kernel_size, step, padding, dilation, ceil_mode)
        return output, indices

    _compat.script_by_switch(function, "return_indices", 6, scripted_values, scripted_pair)
