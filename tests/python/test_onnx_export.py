"""Exports of the sampling operators are valid, and run in ONNX Runtime as it comes."""

import onnx
import onnxruntime
import pytest
import torch

import cldeform.torch as ct
from support import (
    SAME,
    SKEWED,
    assert_matches,
    attention_problem,
    conv_problem,
    dcn_problem,
    export_traced,
    fused_problem,
    needs_dynamo_onnx,
    packed,
    with_tensors,
)

pytestmark = pytest.mark.parametrize(
    "dynamo", [pytest.param(True, marks=needs_dynamo_onnx), False], ids=["dynamo", "traced"]
)


class Call(torch.nn.Module):
    """Takes a problem's tensors, and keeps its settings."""

    def __init__(self, function, problem):
        super().__init__()
        self.function = function
        self.names = list(tensors_of(problem))
        self.settings = {name: value for name, value in problem.items() if name not in self.names}

    def forward(self, *tensors):
        return self.function(**dict(zip(self.names, tensors, strict=True)), **self.settings)


def tensors_of(problem):
    return {name: value for name, value in problem.items() if isinstance(value, torch.Tensor)}


def export(function, problem, path, dynamo, free_axes=(), **options):
    module, tensors = Call(function, problem).eval(), tensors_of(problem)
    axes = {name: dict(free_axes).get(name, ()) for name in tensors}
    if dynamo:
        free = [dict.fromkeys(numbers, torch.export.Dim.DYNAMIC) for numbers in axes.values()]
        options["dynamic_shapes"] = (tuple(free),)
    else:
        options["dynamic_axes"] = {name: list(numbers) for name, numbers in axes.items()}
    exporter = torch.onnx.export if dynamo else export_traced
    exporter(module, (*tensors.values(),), str(path), input_names=[*tensors], **options)
    onnx.checker.check_model(str(path), full_check=True)
    model = onnx.load(path)
    assert {node.domain for node in model.graph.node} == {""}
    return model


def run(model, problem):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(
        None, {feed.name: problem[feed.name].numpy() for feed in session.get_inputs()}
    )[0]


def attention_on_lists(value, sampling_locations, attention_weights):
    """The first level's height follows the input, as it does in a model."""
    shapes = [((value.shape[1] - 12) // 7, 7), (3, 4)]
    return ct.ms_deform_attn(value, shapes, None, sampling_locations, attention_weights)


def attention(n):
    return attention_problem(batch=n, queries=n + 3, levels=((n + 4, 7), (3, 4)))


IMAGE = 0, 1, 2
POINTS = dict(value=(0, 1), sampling_locations=(0, 1), attention_weights=(0, 1))
# A function, its problem from a number that sets the sizes, and the axes that those change.
CASES = {
    "dcnv3": (
        ct.dcnv3,
        lambda n: dcn_problem(batch=n, size=(n + 4, 2 * n + 5), remove_center=1, offset_scale=1.5),
        dict(input=IMAGE, offset=IMAGE, mask=IMAGE),
    ),
    "dcnv4": (
        ct.dcnv4,
        lambda n: packed(dcn_problem(batch=n, size=(n + 4, 2 * n + 5))),
        dict(input=IMAGE, offset_mask=IMAGE),
    ),
    "attention": (ct.ms_deform_attn, attention, POINTS),
    "fused_attention": (
        ct.fused_ms_deform_attn,
        lambda n: fused_problem(batch=n, queries=n + 3, levels=((n + 4, 7), (3, 4))),
        dict.fromkeys(
            ["value", "sampling_offsets", "attention_logits", "reference_points"], (0, 1)
        ),
    ),
    "attention_on_lists": (
        attention_on_lists,
        lambda n: {k: attention(n)[k] for k in POINTS},
        POINTS,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_dcn_and_attention_serve_other_sizes_too(name, dynamo, tmp_path):
    function, draw, free_axes = CASES[name]
    model = export(function, draw(2), tmp_path / "model.onnx", dynamo, free_axes)
    problem = draw(3)
    assert_matches(run(model, problem), function(**problem))


@pytest.mark.parametrize("opset", [18, 19])
def test_convolution_is_one_node_from_opset_19_on(opset, dynamo, tmp_path):
    problem = conv_problem(groups=2, offset_groups=3, **SKEWED)
    model = export(ct.deform_conv2d, problem, tmp_path / "model.onnx", dynamo, opset_version=opset)
    assert {entry.domain: entry.version for entry in model.opset_import}[""] == opset
    assert any(node.op_type == "DeformConv" for node in model.graph.node) == (opset == 19)
    assert_matches(run(model, problem), ct.deform_conv2d(**problem))


@pytest.mark.parametrize(
    ("function", "draw", "wide"),
    [
        (ct.deform_conv2d, lambda: conv_problem(**SAME), ("offset", "mask")),
        (ct.dcnv3, dcn_problem, ("offset", "mask")),
        (ct.ms_deform_attn, attention_problem, ("sampling_locations", "attention_weights")),
    ],
    ids=["conv", "dcn", "attention"],
)
def test_half_data_beside_float_positions(function, draw, wide, dynamo, tmp_path):
    problem = with_tensors(draw(), torch.Tensor.half)
    problem |= {name: problem[name].float() for name in wide}
    model = export(function, problem, tmp_path / "model.onnx", dynamo, opset_version=19)
    assert_matches(run(model, problem), function(**problem))
