"""What detectors need of mmcv._ext beside the deformable operators, taken from torchvision."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

_AVERAGE = 1  # mmcv's pool_mode.


def _refuse(what: str) -> NoReturn:
    raise NotImplementedError(
        f"mmcv's {what} is not provided: cldeform stands in for mmcv's compiled extension, with "
        "deformable convolution and attention, nms, roi_align and sigmoid_focal_loss. Others need "
        "the full mmcv"
    )


def missing(name: str) -> Callable[..., NoReturn]:
    """`import mmcv.ops` insists that every operator exists."""
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *_, **__: _refuse(name)


def _torchvision() -> Any:
    import torchvision  # noqa: F401  # Registers the operators.

    return torch.ops.torchvision


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Any:
    wide = torch.promote_types(boxes.dtype, torch.float32)
    boxes = boxes.to(wide)
    if offset:  # A box then includes its last row and column.
        boxes = torch.cat([boxes[:, :2], boxes[:, 2:] + offset], 1)
    return _torchvision().nms(boxes, scores.to(wide), iou_threshold)


def _bins(
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
    *,
    input_shape: tuple[int, ...] = (),
) -> tuple[Any, ...]:
    if pool_mode != _AVERAGE:
        _refuse("roi_align with pool_mode 'max'")
    return spatial_scale, aligned_height, aligned_width, *input_shape, sampling_ratio, aligned


def roi_align_forward(
    input: Tensor, rois: Tensor, output: Tensor, _y: Tensor, _x: Tensor, *rest: Any, **named: Any
) -> None:
    output.copy_(_torchvision().roi_align(input, rois.to(input.dtype), *_bins(*rest, **named)))


def roi_align_backward(
    grad: Tensor, rois: Tensor, _y: Tensor, _x: Tensor, grad_input: Tensor, *rest: Any, **named: Any
) -> None:
    settings = _bins(*rest, **named, input_shape=grad_input.shape)
    grad_input.copy_(_torchvision()._roi_align_backward(grad, rois.to(grad.dtype), *settings))


def _focal_loss(input: Tensor, target: Tensor, weight: Tensor, gamma: float, alpha: float) -> Any:
    """For each logit. A target of one past the last class is the background."""
    from torchvision.ops import sigmoid_focal_loss

    logits = input.to(torch.promote_types(input.dtype, torch.float32))
    is_target = target[:, None] == torch.arange(input.shape[1], device=input.device)
    losses = sigmoid_focal_loss(logits, is_target.to(logits.dtype), alpha, gamma)
    return losses * weight[target, None] if weight.numel() else losses


def sigmoid_focal_loss_forward(
    input: Tensor, target: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    output.copy_(_focal_loss(input, target, weight, gamma, alpha))


def sigmoid_focal_loss_backward(
    input: Tensor, target: Tensor, weight: Tensor, slopes: Tensor, gamma: float, alpha: float
) -> None:
    with torch.enable_grad():
        logits = input.detach().requires_grad_()
        total = _focal_loss(logits, target, weight, gamma, alpha).sum()
    slopes.copy_(torch.autograd.grad(total, logits)[0])


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "nms": nms,
    "roi_align_forward": roi_align_forward,
    "roi_align_backward": roi_align_backward,
    # mmdetection has a focal loss of its own only for the CPU.
    "sigmoid_focal_loss_forward": sigmoid_focal_loss_forward,
    "sigmoid_focal_loss_backward": sigmoid_focal_loss_backward,
    # For the report on the environment, with which a training run starts.
    "get_compiler_version": lambda: "none (cldeform stands in)",
    "get_compiling_cuda_version": lambda: "not available",
}
