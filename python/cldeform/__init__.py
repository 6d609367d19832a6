"""Deformable convolution, its relatives and max pooling on OpenCL, for NumPy and PyOpenCL arrays.

The operators for PyTorch are in `cldeform.torch`.
"""

from . import _functions, _library
from ._context import device_name, set_device, trim
from ._errors import ArgumentError, Error, UnsupportedError
from ._functions import (
    dcnv3,
    dcnv3_backward,
    dcnv4,
    dcnv4_backward,
    fused_ms_deform_attn,
    fused_ms_deform_attn_backward,
    ms_deform_attn,
    ms_deform_attn_backward,
)
from ._gradients import (
    Dcnv3Gradients,
    Dcnv4Gradients,
    DeformAttnGradients,
    DeformConvGradients,
    FusedDeformAttnGradients,
)

__version__ = ".".join(str(part) for part in _library.VERSION.to_bytes(3, "big"))

__all__ = [
    "ArgumentError",
    "Dcnv3Gradients",
    "Dcnv4Gradients",
    "DeformAttnGradients",
    "DeformConvGradients",
    "Error",
    "FusedDeformAttnGradients",
    "UnsupportedError",
    "dcnv3",
    "dcnv3_backward",
    "dcnv4",
    "dcnv4_backward",
    "deform_conv1d",
    "deform_conv1d_backward",
    "deform_conv2d",
    "deform_conv2d_backward",
    "deform_conv3d",
    "deform_conv3d_backward",
    "device_name",
    "fused_ms_deform_attn",
    "fused_ms_deform_attn_backward",
    "max_pool1d",
    "max_pool1d_backward",
    "max_pool2d",
    "max_pool2d_backward",
    "max_pool3d",
    "max_pool3d_backward",
    "ms_deform_attn",
    "ms_deform_attn_backward",
    "set_device",
    "trim",
]

deform_conv1d = _functions.with_axes(1, _functions.deform_conv)
deform_conv2d = _functions.with_axes(2, _functions.deform_conv)
deform_conv3d = _functions.with_axes(3, _functions.deform_conv)
deform_conv1d_backward = _functions.with_axes(1, _functions.deform_conv_backward)
deform_conv2d_backward = _functions.with_axes(2, _functions.deform_conv_backward)
deform_conv3d_backward = _functions.with_axes(3, _functions.deform_conv_backward)
max_pool1d = _functions.with_axes(1, _functions.max_pool)
max_pool2d = _functions.with_axes(2, _functions.max_pool)
max_pool3d = _functions.with_axes(3, _functions.max_pool)
max_pool1d_backward = _functions.with_axes(1, _functions.max_pool_backward)
max_pool2d_backward = _functions.with_axes(2, _functions.max_pool_backward)
max_pool3d_backward = _functions.with_axes(3, _functions.max_pool_backward)
