"""Rebuilds a benchmark row's operands from its evidence files, and checks its results."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .bench import Layer
from .formulas import Operands, arrange, make_formula, max_pool, uses_torchvision

# The relative L2 error against float64. No element may be off by ten times this share of the
# largest reference value.
TOLERANCES = {"f32": 5e-6, "tf32": 1e-3, "f16": 1.5e-3, "bf16": 1.2e-2}

# Gradients jump at whole pixels, and grid_sample's rescaling may land on either side of one.
# This puts such samples into the cell that they belong to.
NUDGE = 1e-11

Evidence = dict[str, dict[str, Any]]


def load_operands(evidence: Evidence, folder: Path, device: torch.device) -> Operands:
    """The tensors that the library read, grad_output among them, with the same strides."""
    operands = {}
    for name, saved in evidence.items():
        if "step" not in saved:
            period = torch.from_numpy(np.load(folder / saved["file"])).to(device)
            storage = period.repeat(math.ceil(math.prod(saved["shape"]) / len(period)))
            operands[name] = storage.as_strided(saved["shape"], saved["strides"])
    return operands


def reference_results(layer: Layer, tensors: Operands) -> dict[str, Tensor]:
    """Every result in float64, from the operands and grad_output."""
    leaves = {name: arrange(tensor, torch.float64) for name, tensor in tensors.items()}
    grad_output = leaves.pop("grad_output")
    if "offset" in leaves and not uses_torchvision(layer):
        leaves["offset"] = leaves["offset"] + NUDGE
    output = make_formula(layer, leaves)({k: v.requires_grad_() for k, v in leaves.items()})
    gradients = torch.autograd.grad(output, list(leaves.values()), grad_output)
    results = {f"grad_{name}": gradient for name, gradient in zip(leaves, gradients, strict=True)}
    results["output"] = output.detach()
    if layer.operator == "max-pool":
        results["indices"] = max_pool(layer, leaves["input"].detach())[1]
    return results


def relative_error(found: Tensor, expected: Tensor, whole: Tensor) -> float:
    """The least tolerance that samples of a result meet. whole is the entire reference."""
    difference = found.double() - expected
    if not difference.isfinite().all():
        return math.inf
    if not difference.any():
        return 0.0
    if not whole.is_floating_point():
        return math.inf
    # Samples of a sparse result may all be far smaller than its typical element.
    scale = torch.maximum(expected.square().mean(), whole.square().mean())
    root_mean_square = (difference.square().mean() / scale).sqrt()
    return float(torch.maximum(root_mean_square, difference.abs().max() / whole.abs().max() / 10))


def whole_errors(layer: Layer, tensors: Operands, found: dict[str, Tensor]) -> dict[str, float]:
    reference = reference_results(layer, tensors)
    return {name: relative_error(found[name], reference[name], reference[name]) for name in found}


def result_errors(
    layer: Layer, tensors: Operands, evidence: Evidence, folder: Path
) -> dict[str, float]:
    errors = {}
    for name, reference in reference_results(layer, tensors).items():
        saved = evidence[name]
        found = torch.from_numpy(np.load(folder / saved["file"])).to(reference.device)
        storage = reference.new_empty(reference.numel())
        storage.as_strided(saved["shape"], saved["strides"]).copy_(reference)
        errors[name] = relative_error(found, storage[:: saved["step"]][: len(found)], reference)
    return errors
