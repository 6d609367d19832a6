#!/usr/bin/env python3
"""Checks `cldeform run` on a real layer, against torchvision in float64.

The layer is a 3x3 convolution of a pretrained ResNet-18 (timm's resnet18.a1_in1k) with its batch
norm folded in. Its input comes from a tilted copy of a photograph (NASA's portrait of Eileen
Collins, public domain, from scikit-image). Its offsets and mask come from a branch that is
trained for a moment to undo the tilt, and the output gradient is that of the training loss.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import Tensor
from torch.nn import functional

from comparison.agreement import TOLERANCES, reference_results, relative_error
from comparison.bench import CompareError, Layer, find_command

NAMES = ("input", "offset", "mask", "weight", "bias", "grad_output")
DTYPES = {"f16": torch.float16, "f32": torch.float32}
IMAGE_SIZE, TILT_DEGREES, TRAINING_STEPS, TAPS = 320, 6.0, 40, 9


def pretrained_layer() -> tuple[torch.nn.Conv2d, Tensor, Tensor]:
    """The layer, and its inputs for the upright and for the tilted photograph."""
    import skimage.data
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    photo = torch.from_numpy(skimage.data.astronaut()).permute(2, 0, 1)[None] / 255
    photo = functional.interpolate(photo, IMAGE_SIZE, mode="bilinear", antialias=True)
    transforms = torchvision.transforms.functional
    photo = transforms.normalize(photo, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    tilted = transforms.rotate(photo, TILT_DEGREES, transforms.InterpolationMode.BILINEAR)
    stem = (model.conv1, model.bn1, model.act1, model.maxpool, model.layer1, model.layer2[0])
    features = torch.nn.Sequential(*stem)(torch.cat([photo, tilted]))
    block = model.layer2[1]
    return torch.nn.utils.fuse_conv_bn_eval(block.conv1, block.bn1), features[:1], features[1:]


def make_operands() -> dict[str, Tensor]:
    layer, upright, tilted = pretrained_layer()
    target = layer(upright).detach()
    branch = torch.nn.Conv2d(layer.in_channels, 3 * TAPS, 3, padding=1)
    for parameter in branch.parameters():
        torch.nn.init.zeros_(parameter)
    optimiser = torch.optim.Adam(branch.parameters(), lr=3e-4)
    assert layer.bias is not None
    operands = {"input": tilted, "weight": layer.weight.detach(), "bias": layer.bias.detach()}
    for step in range(TRAINING_STEPS + 1):
        operands["offset"], logits = branch(tilted).split(2 * TAPS, dim=1)
        operands["mask"] = 2 * logits.sigmoid()
        residual = torchvision.ops.deform_conv2d(**operands, padding=1) - target
        loss = residual.square().mean()
        if step % 10 == 0:
            spread = operands["offset"].detach().std()
            print(f"step {step:2}: loss {loss.item():.4f}, offsets of {spread:.2f} pixels")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    # The loss's gradient, scaled up as in mixed-precision training.
    return {name: tensor.detach() for name, tensor in {**operands, "grad_output": residual}.items()}


def load_operands(cache: Path | None) -> dict[str, Tensor]:
    if cache and cache.exists():
        with np.load(cache) as saved:
            return {name: torch.from_numpy(saved[name]) for name in NAMES}
    operands = make_operands()
    if cache:
        with cache.open("xb") as stream:
            np.savez_compressed(
                stream, allow_pickle=False, **{k: v.numpy() for k, v in operands.items()}
            )
    return operands


def check(command: str, operands: dict[str, Tensor], dtype: str, path: str | None) -> bool:
    rounded = {name: tensor.to(DTYPES[dtype]) for name, tensor in operands.items()}
    layer = Layer(
        "deform-conv",
        "real",
        "",
        n=1,
        size=list(rounded["input"].shape[2:]),
        stride=[1, 1],
        padding=[1, 1],
        dilation=[1, 1],
    )
    print(f"\n{dtype}, path {path or 'of its own choice'}, tolerance {TOLERANCES[dtype]:.1e}")
    with tempfile.TemporaryDirectory() as folder:
        arguments = [command, "run", "deform-conv", "--padding=1", f"--out={folder}"]
        for name, tensor in rounded.items():
            np.save(f"{folder}/{name}.npy", tensor.numpy())
            arguments.append(f"--{name.replace('_', '-')}={folder}/{name}.npy")
        arguments += [f"--path={path}"] if path else []
        process = subprocess.run(arguments, capture_output=True, text=True, check=False)
        for line in (process.stdout + process.stderr).splitlines():
            if not line.startswith("Writing"):
                print(f"  {line}")
        if process.returncode != 0:
            return False
        errors = {
            name: relative_error(torch.from_numpy(np.load(f"{folder}/{name}.npy")), exact, exact)
            for name, exact in reference_results(layer, rounded).items()
        }
    for name, error in errors.items():
        print(f"  {name:12} {error:.1e} {'ok' if error <= TOLERANCES[dtype] else 'WRONG'}")
    return max(errors.values()) <= TOLERANCES[dtype]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--path", nargs="+", default=[None], help="the paths to force, in turn")
    parser.add_argument("--dtype", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--data", type=Path, help="an .npz of the operands; made if it is missing")
    parser.add_argument("--cldeform", metavar="PATH", help="the command to check")
    options = parser.parse_args()
    try:
        command = find_command(options.cldeform)
    except CompareError as error:
        parser.error(str(error))
    operands = load_operands(options.data)
    runs = itertools.product(options.dtype, options.path)
    verdicts = [check(command, operands, dtype, path) for dtype, path in runs]
    print(f"\n{sum(verdicts)} of {len(verdicts)} runs match torchvision in float64.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
