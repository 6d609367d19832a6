"""cldeform's operators for PyTorch. Importing this registers them as torch.ops.cldeform."""

from . import _flops  # noqa: F401
from ._attention import (
    fused_ms_deform_attn,
    fused_ms_deform_attn_backward,
    ms_deform_attn,
    ms_deform_attn_backward,
)
from ._conv import (
    deform_conv1d,
    deform_conv1d_backward,
    deform_conv2d,
    deform_conv2d_backward,
    deform_conv3d,
    deform_conv3d_backward,
)
from ._conv_modules import DeformConv1d, DeformConv2d, DeformConv3d
from ._dcn import dcnv3, dcnv3_backward, dcnv4, dcnv4_backward
from ._patch import Patch, patch
from ._pool import MaxPool1d, MaxPool2d, MaxPool3d, max_pool1d, max_pool2d, max_pool3d

__all__ = [
    "DeformConv1d",
    "DeformConv2d",
    "DeformConv3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "Patch",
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
    "fused_ms_deform_attn",
    "fused_ms_deform_attn_backward",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "ms_deform_attn",
    "ms_deform_attn_backward",
    "patch",
]

# Pickles then name this module, and outlive any rearrangement of the private ones.
for _module in (DeformConv1d, DeformConv2d, DeformConv3d, MaxPool1d, MaxPool2d, MaxPool3d):
    _module.__module__ = __name__
