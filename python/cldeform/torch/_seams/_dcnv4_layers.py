"""The public classes of the DCNv4 package, with its arguments, parameter names and initialisation.

Each names the package's module as its own, so that a pickle suits both.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ..._errors import ArgumentError
from .._attention import ms_deform_attn
from .._dcn import dcnv4
from . import _fusion
from ._dcn_functions import ZERO_SLOPE


def unpack(packed: Tensor, levels: int, points: int) -> tuple[Tensor, Tensor]:
    """Locations and weights. Each head holds its (x, y) pairs, and then their logits."""
    samples = levels * points
    packed = packed.flatten(2).unflatten(2, (-1, 3 * samples))
    pairs, logits = packed.split([2 * samples, samples], -1)
    weights = logits.softmax(-1, dtype=torch.promote_types(packed.dtype, torch.float32))
    locations = pairs.to(weights.dtype).unflatten(-1, (levels, points, 2))
    return locations, weights.unflatten(-1, (levels, points))


class DCNv4Function:
    __module__ = "DCNv4.functions.dcnv4_func"

    @staticmethod
    def apply(*arguments: Any) -> Tensor:
        return dcnv4(*arguments, **ZERO_SLOPE)


class FlashDeformAttnFunction:
    __module__ = "DCNv4.functions.flash_deform_attn_func"

    @staticmethod
    def apply(
        value: Tensor, shapes: Tensor, starts: Tensor, packed: Tensor, _step: int, points: int = 8
    ) -> Tensor:
        locations, weights = unpack(packed, len(shapes), points)
        return ms_deform_attn(value, shapes, starts, locations, weights, **ZERO_SLOPE)


def _require_multiple(name: str, value: int, divisor_name: str, divisor: int) -> None:
    if value % divisor:
        raise ArgumentError(
            f"{name} must be divisible by {divisor_name}, got {value} and {divisor}"
        )


def _initialise(zeroed: list[nn.Linear], projections: list[nn.Linear]) -> None:
    for layer in zeroed:
        nn.init.zeros_(layer.weight)
    for layer in projections:
        nn.init.xavier_uniform_(layer.weight)
    for layer in zeroed + projections:
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


class CenterFeatureScaleModule(nn.Module):
    __module__ = "DCNv4.modules.dcnv4"

    def forward(self, query: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return nn.functional.linear(query, weight, bias).sigmoid()


class DCNv4(nn.Module):
    __module__ = "DCNv4.modules.dcnv4"

    def __init__(
        self,
        channels: int = 64,
        kernel_size: int = 3,
        stride: int = 1,
        pad: int = 1,
        dilation: int = 1,
        group: int = 4,
        offset_scale: float = 1.0,
        dw_kernel_size: int | None = None,
        center_feature_scale: bool = False,
        remove_center: bool = False,
        output_bias: bool = True,
        without_pointwise: bool = False,
        **_: Any,
    ) -> None:
        super().__init__()
        _require_multiple("channels", channels, "group", group)
        self.channels, self.group, self.group_channels = channels, group, channels // group
        self.kernel_size, self.stride, self.pad, self.dilation = kernel_size, stride, pad, dilation
        self.offset_scale, self.remove_center = offset_scale, int(remove_center)
        self.dw_kernel_size, self.without_pointwise = dw_kernel_size, without_pointwise
        self.center_feature_scale = center_feature_scale
        self.K = group * (kernel_size**2 - self.remove_center)
        if dw_kernel_size is not None:
            self.offset_mask_dw = nn.Conv2d(
                channels, channels, dw_kernel_size, 1, (dw_kernel_size - 1) // 2, groups=channels
            )
        self.offset_mask = nn.Linear(channels, (3 * self.K + 7) // 8 * 8)
        if not without_pointwise:
            self.value_proj = nn.Linear(channels, channels)
            self.output_proj = nn.Linear(channels, channels, output_bias)
        if center_feature_scale:
            self.center_feature_scale_proj_weight = nn.Parameter(torch.zeros(group, channels))
            self.center_feature_scale_proj_bias = nn.Parameter(torch.zeros(group))
            self.center_feature_scale_module = CenterFeatureScaleModule()
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        projections = [] if self.without_pointwise else [self.value_proj, self.output_proj]
        _initialise([self.offset_mask], projections)

    def forward(self, input: Tensor, shape: tuple[int, int] | None = None) -> Tensor:
        """`input` is (N, H * W, C), and square unless `shape` gives (H, W)."""
        image = input.unflatten(1, (int(input.shape[1] ** 0.5),) * 2 if shape is None else shape)
        value = image if self.without_pointwise else self.value_proj(image)
        if self.dw_kernel_size is not None:
            image = self.offset_mask_dw(image.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        window = [
            size for size in (self.kernel_size, self.stride, self.pad, self.dilation) for _ in "hw"
        ]
        output = DCNv4Function.apply(
            value, self.offset_mask(image), *window, self.group, self.group_channels,
            self.offset_scale, 256, self.remove_center,
        )  # fmt: skip
        if self.center_feature_scale:
            gate = self.center_feature_scale_module(
                output, self.center_feature_scale_proj_weight, self.center_feature_scale_proj_bias
            )
            output = output + gate.repeat_interleave(self.group_channels, -1) * (value - output)
        output = output.flatten(1, 2)
        return output if self.without_pointwise else self.output_proj(output)


class FlashDeformAttn(nn.Module):
    __module__ = "DCNv4.modules.flash_deform_attn"

    def __init__(
        self, d_model: int = 256, n_levels: int = 4, n_heads: int = 8, n_points: int = 4
    ) -> None:
        super().__init__()
        _require_multiple("d_model", d_model, "n_heads", n_heads)
        self.d_model, self.im2col_step = d_model, 64
        self.n_levels, self.n_heads, self.n_points = n_levels, n_heads, n_points
        samples = n_heads * n_levels * n_points
        self.sampling_offsets = nn.Linear(d_model, 2 * samples)
        self.attention_weights = nn.Linear(d_model, samples)
        self.value_proj = nn.Linear(d_model, d_model)
        self.output_proj = nn.Linear(d_model, d_model)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        """Each head looks in a direction of its own, and its points lie 1, 2, ... pixels out."""
        zeroed = [self.sampling_offsets, self.attention_weights]
        _initialise(zeroed, [self.value_proj, self.output_proj])
        angles = torch.arange(self.n_heads) * (math.tau / self.n_heads)
        steps = nn.functional.normalize(torch.stack([angles.cos(), angles.sin()], 1), p=math.inf)
        offsets = steps[:, None, None] * torch.arange(1, self.n_points + 1)[:, None]
        with torch.no_grad():
            self.sampling_offsets.bias.view(self.n_heads, self.n_levels, -1, 2).copy_(offsets)

    def forward(
        self,
        query: Tensor,
        reference_points: Tensor,
        input_flatten: Tensor,
        input_spatial_shapes: Tensor,
        input_level_start_index: Tensor,
        input_padding_mask: Tensor | None = None,
    ) -> Tensor:
        return _fusion.attend(
            self, self.n_heads, query, input_flatten, input_padding_mask, reference_points,
            input_spatial_shapes, zero_slope=True,
        )[0]  # fmt: skip
