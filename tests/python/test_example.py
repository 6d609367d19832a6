"""The ResNet example, at a small size."""

import re
import sys

import huggingface_hub
import pytest
from PIL import Image

from support import ROOT, run


def test_predictions_stay_and_the_loss_follows_torchvisions(tmp_path, device):
    try:
        huggingface_hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError as error:
        pytest.skip(f"cannot get the pretrained weights: {error}")
    script, plot = ROOT / "examples" / "deformable_resnet.py", tmp_path / "plot.png"
    options = "--size", "96", "--steps", "4", "--device", device, "--out", plot
    printed = run([sys.executable, script, *options])

    before, after = re.findall(r"^(?:original|zero offsets): (.*) \(", printed, re.MULTILINE)
    ours, theirs = (
        [float(loss) for loss in re.findall(rf"{name} step .*: loss (.*)", printed)]
        for name in ("cldeform", "torchvision")
    )
    assert before == after
    assert ours == pytest.approx(theirs, rel=5e-3)
    assert ours[-1] < 0.95 * ours[0]
    assert Image.open(plot).format == "PNG"
