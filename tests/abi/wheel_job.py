"""What wheel.sh runs where only the wheel, NumPy and ONNX Runtime are installed."""

import importlib.metadata
import os
import sys
from pathlib import Path

import numpy as np
import onnxruntime

import cldeform
import cldeform.onnxruntime


def mapped(name: str) -> list[str]:
    files = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    return [file for file in files if Path(file).name.startswith(name)]


def assert_carried(name: str) -> None:
    (file,) = mapped(name)
    assert file.startswith(sys.prefix), file


assert os.geteuid() != 0

# A 1x1 layer whose samples lie half a pixel to the right.
random = np.random.default_rng(0)
x = random.standard_normal((2, 8, 5, 6), np.float32)
weight = random.standard_normal((4, 8, 1, 1), np.float32)
offset = np.zeros((2, 2, 5, 6), np.float32)
offset[:, 1] = 0.5
samples = (x + np.pad(x[..., 1:], [(0, 0), (0, 0), (0, 0), (0, 1)])) / 2
y = np.einsum("kc,nchw->nkhw", weight[..., 0, 0], samples)

np.testing.assert_allclose(cldeform.deform_conv2d(x, offset, weight), y, atol=1e-5)
grads = cldeform.deform_conv2d_backward(y, x, offset, weight, needs=["weight"])
expected = np.einsum("nkhw,nchw->kc", y, samples)[..., None, None]
np.testing.assert_allclose(np.asarray(grads.weight), expected, atol=1e-4)
assert_carried("libOpenCL")

assert not mapped("libclblast")
np.testing.assert_allclose(cldeform.deform_conv2d(x, offset, weight, path="portable"), y, atol=1e-5)
assert_carried("libclblast")

options = onnxruntime.SessionOptions()
cldeform.onnxruntime.register(options)
assert_carried("libcldeform_onnxruntime")
assert_carried("libcldeform.so")

package = importlib.metadata.distribution("cldeform")
licences = package.metadata.get_all("License-File") or []
for owner in "LICENSE", "clblast-", "ocl-icd-", "opencl-headers-", "onnxruntime-":
    (licence,) = (name for name in licences if name.startswith(owner))
    assert "copyright" in (package.read_text(f"licenses/{licence}") or "").lower(), licence
print("The wheel gives the right results, with its own loader and CLBlast")
