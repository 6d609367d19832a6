"""Each operator as its users write it in PyTorch today: differentiable, and free of our code."""

import itertools
import math
from collections.abc import Callable, Sequence

import torch
import torchvision
from torch import Tensor
from torch.nn import functional

from .bench import Layer

Operands = dict[str, Tensor]
Formula = Callable[[Operands], Tensor]


def uses_torchvision(layer: Layer) -> bool:
    return layer.operator == "deform-conv" and len(layer.size) == 2


def arrange(tensor: Tensor, dtype: torch.dtype, layout: str = "nchw") -> Tensor:
    """A copy in the layout.

    One that is row-major too gets row-major strides on its axes of size 1: torchvision's backward
    fails on a 1x1 weight with any others.
    """
    copy = tensor.to(dtype, copy=True, memory_format=torch.contiguous_format)
    if layout == "nchw" or copy.dim() <= 2:
        return copy
    channels_last = copy.movedim(1, -1).contiguous().movedim(-1, 1)
    return copy if channels_last.is_contiguous() else channels_last


def max_pool(layer: Layer, values: Tensor) -> tuple[Tensor, Tensor]:
    """The maxima and their indices."""
    pool = getattr(functional, f"max_pool{len(layer.size)}d_with_indices")
    output, indices = pool(
        values, layer.kernel, layer.stride, layer.padding, layer.dilation, bool(layer.ceil)
    )
    return output, indices


def _torchvision(layer: Layer, operands: Operands) -> Tensor:
    output: Tensor = torchvision.ops.deform_conv2d(
        **operands, stride=layer.stride, padding=layer.padding, dilation=layer.dilation
    )
    return output


def _window_origins(layer: Layer, output_size: Sequence[int]) -> Tensor:
    """(positions, axes): the first tap of each window, in pixels, slowest axis first."""
    steps = [
        torch.arange(size, dtype=torch.float64) * stride - padding
        for size, stride, padding in zip(output_size, layer.stride, layer.padding, strict=True)
    ]
    return torch.stack(torch.meshgrid(*steps, indexing="ij"), -1).flatten(0, -2)


def _grid_terms(layer: Layer, pixels: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """grid_sample's coordinates for these pixels, and for a step of one, fastest axis first."""
    step = 2 / torch.tensor(layer.size, dtype=torch.float64)
    return ((pixels + 0.5) * step - 1).flip(-1).to(like), step.flip(-1).to(like)


def _conv_by_grid_sample(layer: Layer, offset: Tensor) -> Formula:
    n, axes, taps = layer.n, len(layer.size), math.prod(layer.kernel)
    planes, output_size = n * layer.offset_groups, offset.shape[2:]
    corners = torch.tensor(list(itertools.product(*map(range, layer.kernel))))
    pixels = (corners * torch.tensor(layer.dilation))[:, None] + _window_origins(layer, output_size)
    base, step = _grid_terms(layer, pixels, offset)

    def formula(operands: Operands) -> Tensor:
        shifts = operands["offset"].reshape(planes, taps, axes, -1).transpose(2, 3).flip(-1)
        grid = base + shifts * step
        image = operands["input"].reshape(planes, -1, *layer.size)
        if axes == 1:
            image, grid = image.unsqueeze(2), functional.pad(grid, (0, 1))
        elif axes == 3:
            grid = grid.unsqueeze(1)
        columns = functional.grid_sample(image, grid, align_corners=False)
        columns = columns.reshape(planes, image.shape[1], taps, -1)
        if "mask" in operands:
            columns = columns * operands["mask"].reshape(planes, 1, taps, -1)
        weight = operands["weight"].reshape(layer.groups, layer.k // layer.groups, -1)
        output = weight @ columns.reshape(n, layer.groups, weight.shape[2], -1)
        output = output.reshape(n, layer.k, -1)
        if "bias" in operands:
            output = output + operands["bias"][:, None]
        return output.reshape(n, layer.k, *output_size)

    return formula


def dcn_points(layer: Layer, operands: Operands) -> tuple[Tensor, Tensor]:
    """The shifts (N, Ho, Wo, G, P, 2) and weights (N, Ho, Wo, G, P) of either version."""
    points = math.prod(layer.kernel) - layer.remove_center
    if layer.version == 4:
        packed = operands["offset"][..., : 3 * layer.groups * points]
        shifts, mask = packed.unflatten(3, (layer.groups, -1)).split(2 * points, -1)
    else:
        shifts, mask = (operands[n].unflatten(3, (layer.groups, -1)) for n in ("offset", "mask"))
    return shifts.unflatten(4, (points, 2)), mask


def _dcn_by_grid_sample(layer: Layer, offset: Tensor) -> Formula:
    n, groups, output_size = layer.n, layer.groups, offset.shape[1:3]
    taps = [(row, column) for column in range(layer.kernel[1]) for row in range(layer.kernel[0])]
    if layer.remove_center:
        del taps[len(taps) // 2]
    points, dilation = len(taps), torch.tensor(layer.dilation)
    centre = dilation * (torch.tensor(layer.kernel) - 1) // 2
    spread = layer.offset_scale * (torch.tensor(taps) * dilation - centre).double()
    pixels = _window_origins(layer, output_size)[:, None] + centre + spread
    base, step = _grid_terms(layer, pixels, offset)
    step = step * layer.offset_scale

    def by_group(tensor: Tensor) -> Tensor:
        return tensor.reshape(n, math.prod(output_size), groups, -1).transpose(1, 2).flatten(0, 1)

    def formula(operands: Operands) -> Tensor:
        shifts, mask = map(by_group, dcn_points(layer, operands))
        grid = base + shifts.reshape(n * groups, -1, points, 2) * step
        image = operands["input"].permute(0, 3, 1, 2).reshape(n * groups, -1, *layer.size)
        samples = functional.grid_sample(image, grid, align_corners=False)
        output = (samples * mask[:, None]).sum(-1)
        return output.reshape(n, layer.c, *output_size).permute(0, 2, 3, 1).contiguous()

    return formula


def fuse(layer: Layer, operands: Operands) -> Operands:
    """The same samples as offsets in pixels from reference points, with the weights as logits."""
    locations = operands["offset"].float()
    references = locations.mean((2, 4))
    offsets = (locations - references[:, :, None, :, None]) * level_sizes(layer, locations)
    return {**operands, "offset": offsets, "references": references}


def level_sizes(layer: Layer, like: Tensor) -> Tensor:
    return like.new_tensor(layer.levels).flip(1)[:, None]


def unfuse(operands: Operands, sizes: Tensor) -> Operands:
    """What a model computes before an operator that takes locations and weights."""
    if "references" not in operands:
        return operands
    locations = operands["references"][:, :, None, :, None] + operands["offset"] / sizes
    weights = operands["mask"].flatten(3).softmax(3).view_as(operands["mask"])
    return {"input": operands["input"], "offset": locations, "mask": weights}


def _attention_by_grid_sample(layer: Layer, operands: Operands) -> Tensor:
    planes = layer.n * layer.heads
    values = operands["input"].split([height * width for height, width in layer.levels], dim=1)
    grids = (2 * operands["offset"] - 1).transpose(1, 2).flatten(0, 1)
    samples = [
        functional.grid_sample(
            value.permute(0, 2, 3, 1).reshape(planes, -1, *size),
            grids[:, :, level],
            align_corners=False,
        )
        for level, (value, size) in enumerate(zip(values, layer.levels, strict=True))
    ]
    weights = operands["mask"].transpose(1, 2).reshape(planes, 1, layer.queries, -1)
    output = (torch.cat(samples, -1) * weights).sum(-1)
    return output.reshape(layer.n, -1, layer.queries).transpose(1, 2).contiguous()


def make_formula(layer: Layer, example: Operands) -> Formula:
    """Constants are made here, in the example's type and outside the peer's time."""
    if layer.operator == "max-pool":
        return lambda operands: max_pool(layer, operands["input"])[0]
    if layer.operator == "deform-attn":
        sizes = level_sizes(layer, example["offset"])
        return lambda operands: _attention_by_grid_sample(layer, unfuse(operands, sizes))
    if layer.operator == "dcn":
        return _dcn_by_grid_sample(layer, example["offset"])
    if uses_torchvision(layer):
        return lambda operands: _torchvision(layer, operands)
    return _conv_by_grid_sample(layer, example["offset"])
