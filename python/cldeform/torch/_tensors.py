"""What the operators ask of their tensors, and the layout of their results."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._errors import ArgumentError
from .._layout import is_channels_last

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def new_image(like: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """An N, C, ... result that is channels-last if `like` is. Real and fake kernels share it."""
    memory_format = torch.contiguous_format
    if len(shape) in _CHANNELS_LAST and is_channels_last(like.shape, like.stride()):
        memory_format = _CHANNELS_LAST[len(shape)]
    dtype = dtype or like.dtype
    return torch.empty(shape, dtype=dtype, device=like.device, memory_format=memory_format)


def require_one_device(names: Sequence[str], tensors: Sequence[Any]) -> None:
    """Any tensor but the first may be None."""
    device = tensors[0].device
    for at, tensor in enumerate(tensors):
        if tensor is not None and tensor.device != device:
            raise ArgumentError(
                f"Expected all tensors to be on the same device, but {names[0]} is on {device} "
                f"and {names[at]} is on {tensor.device}"
            )
