"""Times a step of a whole model, without cldeform.torch.patch() and with it."""

import functools
import gc
from collections.abc import Callable

import torch

import cldeform.torch

from . import attention_models, resnet
from .bench import CompareError
from .results import ModelResult
from .timing import Call, time_ms

# Each builds a model with random weights and returns its step. Its docstring describes the work.
MODELS: dict[str, Callable[[torch.device], Call]] = {
    "resnet50-dcn": resnet.training_step,
    "deformable-detr": attention_models.deformable_detr_training_step,
    "deformable-detr-backbone": functools.partial(
        attention_models.deformable_detr_training_step, trains_backbone=True
    ),
    "mask2former": attention_models.mask2former_inference,
}


def _measure(step: Call, device: torch.device, budget_ms: float) -> tuple[float, int | None]:
    milliseconds = time_ms(step, device, budget_ms)
    if device.type != "cuda":
        return milliseconds, None
    torch.cuda.reset_peak_memory_stats()
    step()
    return milliseconds, torch.cuda.max_memory_allocated()


def compare_models(names: str, device: torch.device, budget_ms: float) -> list[ModelResult]:
    """`names` is a list with commas, or "all"."""
    chosen = list(MODELS) if names == "all" else names.split(",")
    if unknown := set(chosen) - set(MODELS):
        raise CompareError(f"--models has {min(unknown)}, but the choices are {', '.join(MODELS)}")
    results = []
    for name in chosen:
        torch.manual_seed(0)
        step = MODELS[name](device)
        stock_ms, stock_bytes = _measure(step, device, budget_ms)
        with cldeform.torch.patch():
            patched_ms, patched_bytes = _measure(step, device, budget_ms)
        results.append(ModelResult(name, stock_ms, patched_ms, stock_bytes, patched_bytes))
        del step
        gc.collect()
    return results
