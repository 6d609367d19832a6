"""patch() on the installed mmcv-lite and mmdetection, which the old-pytorch stage of CI has."""

import importlib.util
from pathlib import Path

import pytest
import torch
import torchvision

from cldeform.torch import ms_deform_attn, patch
from support import (
    SAME,
    SKEWED,
    assert_matches,
    assert_same_results,
    attention_problem,
    conv_problem,
    results,
    with_tensors,
)

mmcv = pytest.importorskip("mmcv")
only_lite = pytest.mark.skipif(
    importlib.util.find_spec("mmcv._ext") is not None, reason="this mmcv has its own operators"
)

pytestmark = pytest.mark.filterwarnings("error:cldeform leaves")


@pytest.fixture
def ops():
    with patch("mmcv"):
        yield importlib.import_module("mmcv.ops")


def mmcv_conv(ops, groups=1, offset_groups=1):
    """With torchvision's arguments."""

    def conv(input, offset, weight, bias=None, mask=None, stride=1, padding=0, dilation=1):
        settings = stride, padding, dilation, groups, offset_groups
        if mask is None:
            return ops.deform_conv2d(input, offset, weight, *settings)
        return ops.modulated_deform_conv2d(input, offset, mask, weight, bias, *settings)

    return conv


VERSIONS = {"v1": {"mask": None, "bias": None}, "v2": {}, "v2_no_bias": {"bias": None}}


@pytest.mark.parametrize("version", VERSIONS)
def test_convolutions(ops, version, device, steps):
    problem = conv_problem(torch.float64, groups=2, offset_groups=3, **SKEWED) | VERSIONS[version]
    assert_same_results(mmcv_conv(ops, 2, 3), torchvision.ops.deform_conv2d, problem)
    assert set(steps) == {"forward", "backward"}


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_slope_at_minus_one_is_zero(ops, version):
    problem = conv_problem(torch.float64, **SAME) | VERSIONS[version]
    problem["offset"].zero_()
    ours = results(mmcv_conv(ops), problem)["offset"]
    theirs = results(torchvision.ops.deform_conv2d, problem)["offset"]
    assert theirs[:, 0, 0, 1:].all()  # The first tap of the first row lies at y = -1.
    assert not ours[:, :6, 0].any()
    assert_matches(ours[..., 1:, 1:], theirs[..., 1:, 1:])


def test_offsets_of_a_larger_level_are_read_as_mmcv_reads_them(ops):
    problem = conv_problem(torch.float64, **SAME)
    problem["input"] = problem["input"][..., :4, :5].contiguous()

    def reference(offset, mask, **rest):
        offset, mask = (
            t.flatten(1)[:, : 20 * t.shape[1]].view(2, -1, 4, 5) for t in (offset, mask)
        )
        return torchvision.ops.deform_conv2d(offset=offset, mask=mask, **rest)

    assert_same_results(mmcv_conv(ops), reference, problem)


def test_a_wrong_count_of_groups_is_an_error(ops):
    with pytest.raises(ValueError, match="deformable_groups is 2, but offset has 18 channels"):
        mmcv_conv(ops, 1, 2)(**conv_problem(**SAME))


def test_the_attention_function(ops, device):
    problem = attention_problem(torch.float64)
    function = ops.multi_scale_deform_attn.MultiScaleDeformableAttnFunction
    assert_same_results(lambda **p: function.apply(*p.values(), 64), ms_deform_attn, problem)


@pytest.mark.parametrize("coordinates", [2, 4])
@pytest.mark.parametrize("batch_first", [False, True])
def test_the_attention_layer(batch_first, coordinates, steps):
    with patch("mmcv"):
        from mmcv.ops import MultiScaleDeformableAttention

    layer = MultiScaleDeformableAttention(16, 2, 2, 4, dropout=0, batch_first=batch_first).double()
    for parameter in layer.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    problem = dict(query=torch.randn(2, 5, 16), value=torch.randn(2, 54, 16))
    problem = with_tensors(problem, lambda t: t if batch_first else t.transpose(0, 1))
    problem |= dict(query_pos=problem["query"] / 3, key_padding_mask=torch.rand(2, 54) < 0.2)
    problem |= dict(reference_points=torch.rand(2, 5, 2, coordinates))
    problem |= dict(spatial_shapes=torch.tensor([[6, 7], [3, 4]]))

    def patched(**problem):
        with patch("mmcv"):
            return layer(**problem)

    assert_same_results(patched, layer, with_tensors(problem, torch.Tensor.double))
    assert steps == ["forward", "backward"]


def test_nms_with_and_without_the_last_pixel(ops):
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 12, 12]])  # IoU 1/3, or 1/2.
    scores = torch.tensor([0.5, 0.9, 0.7])
    assert ops.nms(boxes, scores, 0.4)[1].tolist() == [1, 2, 0]
    assert ops.nms(boxes, scores, 0.4, offset=1)[1].tolist() == [1, 2]


def test_roi_align(ops):
    rois = torch.tensor([[1, 0.5, 1, 9, 8], [0, 2, 2, 17, 5]]).double()
    assert_same_results(
        lambda x: ops.roi_align(x, rois, (2, 3), 0.5, 2, "avg", True),
        lambda x: torchvision.ops.roi_align(x, rois, (2, 3), 0.5, 2, True),
        {"x": torch.randn(2, 3, 7, 9).double()},
    )


@only_lite
def test_the_focal_loss_is_the_one_that_mmdetection_uses_on_the_cpu(ops):
    reference = pytest.importorskip("mmdet.models.losses.focal_loss").py_sigmoid_focal_loss
    labels = torch.tensor([0, 3, 2, 3])
    one_hot = torch.nn.functional.one_hot(labels)[:, :3]
    assert_same_results(
        lambda x: ops.sigmoid_focal_loss(x, labels, 1.5, 0.3, None, "none"),
        lambda x: reference(x, one_hot, None, 1.5, 0.3, "none"),
        {"x": 3 * torch.randn(4, 3).double()},
    )


@only_lite
def test_other_operators_say_that_they_are_not_provided(ops):
    x, rois = torch.ones(1, 1, 4, 4), torch.tensor([[0.0, 0, 0, 2, 2]])
    with pytest.raises(NotImplementedError, match="roi_pool_forward is not provided"):
        ops.roi_pool(x, rois, 2)
    with pytest.raises(NotImplementedError, match="pool_mode 'max' is not provided"):
        ops.roi_align(x, rois, 2, 1.0, 0, "max")


def detector(name):
    """One of mmdetection's own configurations, with a narrow backbone and fewer layers."""
    mmdet = pytest.importorskip("mmdet")
    from mmdet.registry import MODELS
    from mmdet.utils import register_all_modules
    from mmengine import Config

    register_all_modules()
    model = Config.fromfile(Path(mmdet.__file__).parent / ".mim/configs" / name).model
    model.backbone.update(base_channels=4, init_cfg=None, norm_eval=False)
    if "stage_with_dcn" in model.backbone:  # Every layer's shape costs a compile.
        model.backbone.stage_with_dcn = (False, True, False, False)
    model.neck.in_channels = [channels // 16 for channels in model.neck.in_channels]
    if "encoder" in model:
        model.encoder.num_layers = model.decoder.num_layers = 1
        model.num_queries = 10
    elif "roi_head" in model:
        model.neck.out_channels = model.rpn_head.in_channels = model.rpn_head.feat_channels = 16
        model.roi_head.bbox_roi_extractor.out_channels = model.roi_head.bbox_head.in_channels = 16
        model.train_cfg.rcnn.sampler.num = model.test_cfg.rpn.max_per_img = 16
        model.roi_head.bbox_head.fc_out_channels = 16
    else:
        model.neck.out_channels = 32
        model.bbox_head.update(in_channels=32, feat_channels=32, stacked_convs=1)
    model = MODELS.build(model)
    model.init_weights()
    return model


def batch():
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    sample = DetDataSample(
        metainfo=dict(img_shape=(96, 128), ori_shape=(96, 128), scale_factor=(1, 1))
    )
    boxes = torch.tensor([[8.0, 10, 70, 80], [60, 20, 120, 60]])
    sample.gt_instances = InstanceData(bboxes=boxes, labels=torch.tensor([1, 7]))
    return dict(inputs=list(255 * torch.rand(2, 3, 96, 128)), data_samples=[sample, sample.clone()])


DETECTORS = {
    "faster_rcnn": "dcn/faster-rcnn_r50-dconv-c3-c5_fpn_1x_coco.py",
    "vfnet": "vfnet/vfnet_r50-mdconv-c3-c5_fpn_ms-2x_coco.py",
    "deformable_detr": "deformable_detr/deformable-detr_r50_16xb2-50e_coco.py",
}


@pytest.mark.parametrize("name", DETECTORS)
def test_a_detector_trains_and_predicts(ops, name, device, steps):
    from mmengine.optim import OptimWrapper

    model, data = detector(DETECTORS[name]).to(device), batch()
    offsets = [p for key, p in model.named_parameters() if "offset" in key and "weight" in key]
    optimizer = OptimWrapper(torch.optim.Adam(model.parameters(), 1e-3))
    losses = []
    for _ in range(12):  # Proposals change in jumps, which hide the gain of a few steps.
        torch.manual_seed(0)  # The same anchors and dropout in every step.
        losses.append(model.train_step(data, optimizer)["loss"].item())
    assert min(losses[-3:]) < 0.9 * losses[0]
    assert offsets
    assert all(weight.any() for weight in offsets)  # They start at zero.
    assert set(steps) == {"forward", "backward"}
    model.test_cfg.get("rcnn", model.test_cfg).update(score_thr=0)
    with torch.no_grad():
        found = model.eval().test_step(data)[0].pred_instances
    assert len(found)
    assert found.bboxes.isfinite().all()


def test_the_report_on_the_environment(ops):
    from mmcv.utils import collect_env

    assert collect_env()["MMCV Compiler"]
