"""What the strides of an array, in elements, say about its storage."""

import math
from collections.abc import Sequence

# Host memory reaches a device with the gaps between its elements, up to this multiple of its size.
_TOLERATED_SPREAD = 4


def is_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether the channels of an N, C, ... array are its fastest axis."""
    return len(shape) > 2 and shape[1] > 1 and strides[1] == 1 and strides[-1] > 1


def is_scattered(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether a dense copy should stand in for a host array, as for a small crop of a huge one."""
    reach = sum((size - 1) * abs(stride) for size, stride in zip(shape, strides, strict=True))
    return reach >= _TOLERATED_SPREAD * math.prod(shape)
