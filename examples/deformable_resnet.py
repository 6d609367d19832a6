"""Turns the 3x3 layers of a pretrained ResNet into deformable ones, and fine-tunes their offsets.

The task: see a swirled photograph as the original network sees the straight one. The same training
runs on cldeform and on torchvision, and the plot shows both loss curves and where one layer has
learned to sample. It runs on a CUDA device if PyTorch has one.

Needs `pip install '.[examples]'`, and downloads 47 MB of weights from the Hugging Face Hub. The
default photograph is scikit-image's "Chelsea the cat", by Stefan van der Walt (CC0).
"""

import argparse
import copy
from pathlib import Path
from typing import Any

import skimage
import timm
import torch
import torchvision
from matplotlib.figure import Figure
from PIL import Image, ImageOps
from torch import Tensor, nn

import cldeform.torch

PLOTTED_LAYER = "layer3.0.conv1"


class Deformable(nn.Module):
    """A trained convolution that samples where a new branch says. That starts at zero offsets."""

    def __init__(self, conv: nn.Conv2d, layer_class: Any) -> None:
        super().__init__()
        window: Any = (conv.kernel_size, conv.stride, conv.padding, conv.dilation)
        self.conv = layer_class(
            conv.in_channels, conv.out_channels, *window, conv.groups, conv.bias is not None
        )
        self.conv.load_state_dict(conv.state_dict())
        self.conv.requires_grad_(False)
        self.offsets = nn.Conv2d(conv.in_channels, 2 * 3 * 3, *window)
        for parameter in self.offsets.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Any:
        return self.conv(x, self.offsets(x))


def make_deformable(model: nn.Module, layer_class: Any) -> Any:
    """A copy in which only the new offset branches learn."""
    model = copy.deepcopy(model).requires_grad_(False)
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Conv2d) and module.kernel_size == (3, 3):
            model.set_submodule(name, Deformable(module, layer_class).to(module.weight.device))
    return model


def fine_tune(name: str, model: Any, image: Tensor, target: Tensor, steps: int) -> list[float]:
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=1e-4)
    warm_up = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=0.1, total_iters=10)
    losses = []
    for step in range(steps):
        loss = nn.functional.mse_loss(model.forward_features(image), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        warm_up.step()
        losses.append(loss.item())
        print(f"{name} step {step + 1}/{steps}: loss {losses[-1]:.6f}", flush=True)
    return losses


@torch.no_grad()
def sampling_points(model: Any, image: Tensor) -> tuple[Tensor, Tensor]:
    """The regular and the learned taps of some outputs, as rows of (y, x) in the image."""
    layer, seen = model.get_submodule(PLOTTED_LAYER), []
    with layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        model(image)
    offsets = layer.offsets(seen[0])[0].unflatten(0, (3, 3, 2)).permute(3, 4, 0, 1, 2).cpu()
    row, column, i, j = torch.meshgrid(*map(torch.arange, offsets.shape[:4]), indexing="ij")
    regular = torch.stack([row, column], -1) * layer.conv.stride[0] + torch.stack([i, j], -1) - 1
    scale = image.shape[-1] / seen[0].shape[-1]
    before, after = (scale * p[1::3, 1::3].reshape(-1, 2) for p in (regular, regular + offsets))
    return before, after


def plot(path: Path, photo: Any, points: tuple[Tensor, Tensor], curves: dict[str, Any]) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    (y0, x0), (y1, x1) = (tensor.T.numpy() for tensor in points)
    left.imshow(photo)
    left.plot([x0, x1], [y0, y1], color="white", linewidth=0.8)
    left.scatter(x0, y0, s=6, color="white", label="regular taps")
    left.scatter(x1, y1, s=12, color="red", label="learned taps", zorder=3)
    left.set(title=f"Where {PLOTTED_LAYER} samples", xticks=[], yticks=[])
    left.legend(loc="lower right", facecolor="lightgray")
    for (name, losses), style in zip(curves.items(), ("-", "o"), strict=True):
        right.plot(range(1, len(losses) + 1), losses, style, label=name)
    right.set(title="Fine-tuning the offsets", xlabel="step", ylabel="feature error")
    right.locator_params(axis="x", integer=True)
    right.legend()
    figure.savefig(path, dpi=120)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photo", nargs="?", type=Path, help="an image file (default: a cat)")
    parser.add_argument("--size", type=int, default=224, help="pixels on a side (default: 224)")
    parser.add_argument("--steps", type=int, default=20, help="of training (default: 20)")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", default=device, help=f"of the tensors (default: {device})")
    parser.add_argument("--out", type=Path, default=Path("deformable_resnet.png"), help="the plot")
    arguments = parser.parse_args()
    if arguments.size < 32 or arguments.steps < 1:
        parser.error("--size must be at least 32, and --steps at least 1")
    return arguments


def load_photo(path: Path | None, size: int) -> Any:
    try:
        photo = Image.open(path) if path else Image.fromarray(skimage.data.chelsea())
        square = ImageOps.fit(ImageOps.exif_transpose(photo).convert("RGB"), (size, size))
    except OSError as error:
        raise SystemExit(f"cannot read the photograph: {error}") from None
    return skimage.util.img_as_float(square)


def main() -> None:
    arguments = parse_arguments()
    photo = load_photo(arguments.photo, arguments.size)
    swirled = skimage.transform.swirl(photo, strength=1.5, radius=arguments.size)
    original = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    original.to(arguments.device)
    torch.backends.cudnn.allow_tf32 = False  # Its rounding would hide how well the two agree.
    config = original.pretrained_cfg
    normalize = torchvision.transforms.Normalize(config["mean"], config["std"])
    straight_image, swirled_image = (
        normalize(torch.tensor(pixels).float().movedim(-1, 0))[None].to(arguments.device)
        for pixels in (photo, swirled)
    )
    models = {
        "cldeform": make_deformable(original, cldeform.torch.DeformConv2d),
        "torchvision": make_deformable(original, torchvision.ops.DeformConv2d),
    }

    on_gpu = straight_image.is_cuda
    print(
        "device:",
        torch.cuda.get_device_name(arguments.device) if on_gpu else cldeform.device_name(),
    )
    labels = timm.data.ImageNetInfo()
    for name, model in ("original", original), ("zero offsets", models["cldeform"]):
        chance, index = model(straight_image).softmax(1)[0].max(0)
        print(f"{name}: {labels.index_to_description(int(index))} ({chance:.4f})")
    torch.testing.assert_close(
        models["cldeform"](straight_image), original(straight_image), rtol=1e-4, atol=1e-4
    )

    target = original.forward_features(straight_image)
    curves = {
        name: fine_tune(name, model, swirled_image, target, arguments.steps)
        for name, model in models.items()
    }
    plot(arguments.out, swirled, sampling_points(models["cldeform"], swirled_image), curves)
    print(f"wrote {arguments.out}")


if __name__ == "__main__":
    main()
