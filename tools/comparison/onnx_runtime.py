"""Times ONNX Runtime's sessions, without cldeform's custom operators and with them."""

import io
import math
import os
from collections.abc import Sequence
from typing import Any

import onnxruntime
import torch
from torch import Tensor, nn

import cldeform.onnxruntime
import cldeform.torch

from . import resnet
from .agreement import relative_error
from .bench import CompareError, Layer
from .results import Comparison, ModelResult
from .timing import time_ms

NETWORK = "resnet50-dcn"
NETWORK_INPUT = (1, 3, 224, 224)
TOLERANCE = 2e-5  # Both sides work in f32.

Case = tuple[nn.Module, tuple[Tensor, ...]]


def _layer_case(layer: Layer) -> Case:
    if layer.operator != "deform-conv" or len(layer.size) != 2:
        raise CompareError(f"ONNX Runtime has no kernel for {layer.name}; give 2-D convolutions")
    window: Any = dict(stride=layer.stride, padding=layer.padding, dilation=layer.dilation)
    module = cldeform.torch.DeformConv2d(
        layer.c, layer.k, layer.kernel, groups=layer.groups, bias=bool(layer.bias), **window
    )
    image = torch.randn(layer.n, layer.c, *layer.size)
    positions = torch.conv2d(image[:1, :1], torch.ones(1, 1, *layer.kernel), **window)
    points = layer.offset_groups * math.prod(layer.kernel)
    offset = resnet.OFFSET_PIXELS * torch.randn(layer.n, 2 * points, *positions.shape[2:])
    mask = torch.rand(layer.n, points, *positions.shape[2:])
    return module, (image, offset, mask)[: 2 + layer.mask]


def _network_case() -> Case:
    network = resnet.resnet50_dcn(cldeform.torch.DeformConv2d)
    image = torch.randn(NETWORK_INPUT)
    # The image's own statistics keep the activations, and so the offsets, at their usual size.
    # Weak residual branches keep a rounding error from growing with each layer's offsets.
    for name, module in network.named_modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
            nn.init.constant_(module.weight, 0.05 if name.endswith("bn3") else 1)
    with torch.no_grad():
        network(image)
    return network, (image,)


def _measure(
    model: bytes, inputs: Sequence[Tensor], threads: int, budget_ms: float, *, ours: bool
) -> tuple[float, Tensor]:
    """The session ends here, so that its threads cannot disturb the next one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if ours:
        cldeform.onnxruntime.register(options)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {item.name: x.numpy() for item, x in zip(session.get_inputs(), inputs, strict=True)}
    output = torch.from_numpy(session.run(None, feed)[0]).double()
    return time_ms(lambda: session.run(None, feed), torch.device("cpu"), budget_ms), output


def _compare(name: str, case: Case, threads: int, budget_ms: float) -> ModelResult:
    (module, inputs), file = case, io.BytesIO()
    torch.onnx.export(module.eval(), inputs, file, opset_version=19, dynamo=False)  # type: ignore[arg-type]
    stock_ms, expected = _measure(file.getvalue(), inputs, threads, budget_ms, ours=False)
    our_ms, found = _measure(file.getvalue(), inputs, threads, budget_ms, ours=True)
    error = relative_error(found, expected, expected)
    if error > TOLERANCE:
        raise CompareError(f"{name} differs by {error:.1e} with cldeform's operators")
    return ModelResult(name, stock_ms, our_ms, None, None)


def compare_sessions(layers: Sequence[Layer], network: str | None, budget_ms: float) -> Comparison:
    if network not in (None, NETWORK):
        raise CompareError(f"--models is {network}, but --onnxruntime takes only {NETWORK}")
    threads = len(os.sched_getaffinity(0))
    # PoCL's names for it, before version 4 and since.
    os.environ["POCL_MAX_PTHREAD_COUNT"] = os.environ["POCL_CPU_MAX_CU_COUNT"] = str(threads)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = [_compare(layer.name, _layer_case(layer), threads, budget_ms) for layer in layers]
    if network:
        rows.append(_compare(network, _network_case(), threads, budget_ms))
    where = f"{threads} CPU threads, and cldeform on {cldeform.device_name()}"
    return Comparison(where, f"ONNX Runtime {onnxruntime.__version__}", [], rows)
