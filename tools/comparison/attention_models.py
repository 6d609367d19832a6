"""Models of the transformers package, in their default configurations but with random weights."""

import re
from collections.abc import Callable
from typing import Any

import torch

from .resnet import OFFSET_PIXELS


def _scattered(model: Any, device: torch.device) -> Any:
    """As initialised, all queries share their offsets, which would be easy on the caches."""
    for name, parameter in model.named_parameters():
        if name.endswith("sampling_offsets.weight"):  # Its input has a variance of about 1.
            torch.nn.init.normal_(parameter, std=OFFSET_PIXELS / parameter.shape[1] ** 0.5)
    return model.to(device)


def deformable_detr_training_step(
    device: torch.device, *, trains_backbone: bool = False
) -> Callable[[], object]:
    """With its own loss and AdamW, 4 x 800 x 1344 under f16 autocast; on a CPU, 1 x 64 x 64.

    transformers freezes this backbone. `trains_backbone` thaws its last three stages.
    """
    import transformers

    backbone = transformers.ResNetConfig(out_indices=[2, 3, 4])  # ResNet-50, without needing timm.
    config = transformers.DeformableDetrConfig(backbone_config=backbone, num_labels=91)
    model = _scattered(transformers.DeformableDetrForObjectDetection(config), device).train()
    for name, parameter in model.model.backbone.named_parameters():
        if trains_backbone and re.search(r"stages\.[123]\.", name):
            parameter.requires_grad_()
    on_gpu = device.type == "cuda"
    images = torch.randn((4, 3, 800, 1344) if on_gpu else (1, 3, 64, 64), device=device)
    objects = 7  # COCO's mean.
    labels = [
        {
            "class_labels": torch.randint(91, (objects,), device=device),
            "boxes": 0.2 + 0.4 * torch.rand(objects, 4, device=device),
        }
        for _ in images
    ]
    # With a rate of 0 every step has the same offsets, and so the same work.
    optimizer = torch.optim.AdamW(model.parameters(), lr=0, fused=on_gpu)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16, enabled=on_gpu):
            loss = model(pixel_values=images, labels=labels).loss
        loss.backward()
        optimizer.step()

    return step


def mask2former_inference(device: torch.device) -> Callable[[], object]:
    """With its default Swin backbone, 4 x 1024 x 1024 under f16 autocast; on a CPU, 1 x 64 x 64."""
    import transformers

    config = transformers.Mask2FormerConfig()
    model = _scattered(transformers.Mask2FormerForUniversalSegmentation(config), device).eval()
    on_gpu = device.type == "cuda"
    images = torch.randn((4, 3, 1024, 1024) if on_gpu else (1, 3, 64, 64), device=device)

    def step() -> object:
        with torch.no_grad(), torch.autocast("cuda", torch.float16, enabled=on_gpu):
            return model(pixel_values=images)

    return step
