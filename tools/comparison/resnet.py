"""ResNet-50 with DCNv2 in its last three stages, written as users of torchvision write it."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torchvision
from torch import Tensor, nn

OFFSET_PIXELS = 2  # The offsets' standard deviation, as in the layer benchmarks.


class Deformable(nn.Module):
    def __init__(self, conv: Any, layer: Any) -> None:
        super().__init__()
        channels, window = conv.in_channels, (3, conv.stride, 1)
        self.conv = layer(channels, conv.out_channels, *window, bias=False)
        self.branch = nn.Conv2d(channels, 27, *window)
        # The input is a rectified unit normal, whose mean square is a half.
        nn.init.normal_(self.branch.weight, std=OFFSET_PIXELS / math.sqrt(9 * channels / 2))

    def forward(self, x: Tensor) -> Any:
        offset, logits = self.branch(x).split([18, 9], dim=1)
        return self.conv(x, offset, logits.sigmoid())


def resnet50_dcn(layer: Any = torchvision.ops.DeformConv2d) -> Any:
    model = torchvision.models.resnet50()
    for block in (*model.layer2, *model.layer3, *model.layer4):
        block.conv2 = Deformable(block.conv2, layer)
    return model


def training_step(device: torch.device) -> Callable[[], object]:
    """4 x 800 x 1344 under f16 autocast; on a CPU, 2 x 64 x 64 in f32."""
    model = resnet50_dcn().to(device)
    on_gpu = device.type == "cuda"
    images = torch.randn((4, 3, 800, 1344) if on_gpu else (2, 3, 64, 64), device=device)
    labels = torch.arange(len(images), device=device)
    # With a rate of 0 every step has the same offsets, and so the same work.
    optimizer = torch.optim.SGD(model.parameters(), lr=0, momentum=0.9)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16, enabled=on_gpu):
            loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()

    return step
