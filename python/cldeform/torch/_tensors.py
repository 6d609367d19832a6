"""The layout of results. Real and fake kernels share it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._layout import is_channels_last

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def new_image(like: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """An N, C, ... result that is channels-last if `like` is."""
    if (
        like.stride(1) == 1
        and len(shape) in _CHANNELS_LAST
        and is_channels_last(like.shape, like.stride())
    ):
        layout = _CHANNELS_LAST[len(shape)]
        return torch.empty(
            shape, dtype=dtype or like.dtype, device=like.device, memory_format=layout
        )
    return like.new_empty(shape) if dtype is None else like.new_empty(shape, dtype=dtype)
