"""patch() on the models of the installed transformers package, small and with random weights."""

import functools
import importlib.resources
import pickle

import onnxruntime
import pytest
import torch
import transformers

from cldeform.torch import patch
from support import assert_matches, attention_problem, output_gradient

FAMILIES = [
    "d_fine", "deformable_detr", "deimv2", "grounding_dino", "lw_detr", "mask2former",
    "mm_grounding_dino", "omdet_turbo", "oneformer", "pp_doclayout_v2", "pp_doclayout_v3",
    "pp_doclayout_v4", "rf_detr", "rt_detr", "rt_detr_v2",
]  # fmt: skip

pytestmark = pytest.mark.filterwarnings("error:cldeform leaves")


def modeling(family):
    return pytest.importorskip(f"transformers.models.{family}.modeling_{family}")


def resnet(stages):
    return transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 16, 32], depths=[1] * 4, out_indices=stages
    )


def deformable_detr(**options):
    sizes = dict(d_model=32, num_queries=7, backbone_config=resnet([2, 3, 4]))
    for part in "encoder", "decoder":
        sizes |= {f"{part}_layers": 1, f"{part}_attention_heads": 4, f"{part}_ffn_dim": 32}
    config = transformers.DeformableDetrConfig(**sizes, tie_word_embeddings=False, **options)
    return transformers.DeformableDetrForObjectDetection(config)


def real_time_detr(name, **options):
    sizes = dict(d_model=32, num_queries=7, backbone_config=resnet([2, 3, 4]), num_denoising=0)
    sizes |= dict(encoder_hidden_dim=32, encoder_in_channels=[16, 16, 32], encoder_ffn_dim=32)
    sizes |= dict(decoder_in_channels=[32] * 3, decoder_ffn_dim=32, decoder_layers=2)
    config = getattr(transformers, f"{name}Config")(**sizes, decoder_attention_heads=4, **options)
    return getattr(transformers, f"{name}ForObjectDetection")(config)


def mask2former():
    sizes = dict(feature_size=32, mask_feature_size=32, hidden_dim=32, num_attention_heads=4)
    sizes |= dict(encoder_layers=2, decoder_layers=2, encoder_feedforward_dim=32, num_queries=7)
    config = transformers.Mask2FormerConfig(backbone_config=resnet([1, 2, 3, 4]), **sizes)
    return transformers.Mask2FormerForUniversalSegmentation(config)


# Each has two layers of deformable attention.
MODELS = {
    "deformable_detr": deformable_detr,
    "deformable_detr_boxes": lambda: deformable_detr(
        two_stage=True, with_box_refine=True, two_stage_num_proposals=7
    ),
    "rt_detr": lambda: real_time_detr("RTDetr"),
    "rt_detr_v2": lambda: real_time_detr("RTDetrV2"),
    "d_fine": lambda: real_time_detr("DFine", decoder_n_points=[3, 6, 3]),
    "mask2former": mask2former,
}


def shaken(model):
    """As initialised, every sample lies on a pixel and has the same weight."""
    for parameter in model.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return model.eval()


def images(dtype=torch.float64, device="cpu"):
    mask = torch.ones(2, 96, 128, dtype=torch.long, device=device)
    mask[1, 70:], mask[1, :, 100:] = 0, 0
    return dict(pixel_values=torch.randn(2, 3, 96, 128).to(device, dtype), pixel_mask=mask)


def predictions(output):
    names = "logits", "pred_boxes", "class_queries_logits", "masks_queries_logits"
    return torch.cat([output[name].flatten(1) for name in names if name in output], 1)


def outputs_and_gradients(model, inputs):
    model.zero_grad()
    output = predictions(model(**inputs))
    output.backward(output_gradient(output.shape).to(output))
    return {"output": output} | {name: value.grad for name, value in model.named_parameters()}


@pytest.mark.parametrize("name", MODELS)
def test_an_earlier_model_keeps_its_outputs_and_gradients(name, device, steps):
    model, inputs = shaken(MODELS[name]()).to(device, torch.float64), images(device=device)
    with patch("transformers"):
        actual = outputs_and_gradients(model, inputs)
    expected = outputs_and_gradients(model, inputs)
    assert steps == ["forward"] * 2 + ["backward"] * 2
    assert all(grad.any() for key, grad in expected.items() if "sampling_offsets" in key)
    torch.testing.assert_close(actual, expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("name", ["deformable_detr", "rt_detr"])
def test_autocast_is_about_as_accurate_as_before(name, device):
    """One layer, since a whole detector's choice of queries turns small errors into large ones."""
    layer = next(m for m in shaken(MODELS[name]()).modules() if hasattr(m, "sampling_offsets"))
    shapes = [(12, 16), (6, 8), (3, 4), (2, 2)][: layer.n_levels]
    pixels = torch.randn(2, sum(h * w for h, w in shapes), 32, device=device)
    references = torch.rand(2, 9, *((4, 2) if name == "deformable_detr" else (1, 4)), device=device)
    inputs = dict(encoder_hidden_states=pixels, reference_points=references)
    inputs |= dict(spatial_shapes=torch.tensor(shapes, device=device), spatial_shapes_list=shapes)
    exact, _ = layer.to(device)(pixels[:, :9], **inputs)
    with torch.autocast(device, torch.bfloat16):
        before, weights_before = layer(pixels[:, :9], **inputs)
        with patch():
            after, weights_after = layer(pixels[:, :9], **inputs)
    assert after.dtype == before.dtype
    assert (after - exact).norm() < 1.5 * (before - exact).norm()
    torch.testing.assert_close(weights_after, weights_before)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_familys_seam_is_reached_and_restored(family, steps):
    module = modeling(family)
    value, shapes, starts, *points = attention_problem(torch.float64).values()
    levels = shapes.tolist()

    def attend():
        if hasattr(module, "MultiScaleDeformableAttention"):
            return module.MultiScaleDeformableAttention()(
                value, shapes, levels, starts, *points, 64
            )
        if hasattr(module, "multi_scale_deformable_attention"):
            return module.multi_scale_deformable_attention(value, levels, *points)
        function = module.multi_scale_deformable_attention_v2
        if family != "rt_detr_v2":
            name = next(name for name in vars(module) if name.endswith("DeformableAttention"))
            function = vars(module)[name](transformers.DFineConfig()).ms_deformable_attn_core
        return function(value, levels, *(p.flatten(3, 4) for p in points), [3, 5])

    with patch() as handle:
        actual = attend()
        assert any(name.startswith(module.__name__) for name in handle.patched["transformers"])
    assert_matches(actual, attend())
    assert steps == ["forward"]


@pytest.mark.parametrize(
    "change", [lambda w: w.flatten(3), torch.Tensor.double], ids=["flat", "wider"]
)
def test_weights_that_only_the_original_takes_are_left_to_it(change, steps):
    module = modeling("mask2former")
    value, shapes, _, locations, weights = attention_problem().values()
    arguments = value, shapes.tolist(), locations, change(weights)
    with patch():
        actual = module.multi_scale_deformable_attention(*arguments)
    assert torch.equal(actual, module.multi_scale_deformable_attention(*arguments))
    assert steps == []


def test_no_family_is_left_out():
    folder = importlib.resources.files("transformers.models")
    marks = "def multi_scale_deformable_attention", "class MultiScaleDeformableAttention"
    files = {entry.name: entry / f"modeling_{entry.name}.py" for entry in folder.iterdir()}
    texts = {name: file.read_text() for name, file in files.items() if file.is_file()}
    found = {name for name, text in texts.items() if any(mark in text for mark in marks)}
    assert {"deformable_detr"} <= found <= set(FAMILIES)


def test_a_model_built_under_the_patch_is_plain_after_it(steps):
    with patch():
        model, inputs = MODELS["d_fine"]().double().eval(), images()
        model(**inputs)
        saved = pickle.dumps(model)
    model(**inputs)
    assert steps == ["forward"] * 2
    assert b"cldeform" not in saved


def test_the_discrete_method_is_left_to_the_original(steps):
    model, inputs = (
        real_time_detr("RTDetrV2", decoder_method="discrete").eval(),
        images(torch.float32),
    )
    with patch():
        actual = predictions(model(**inputs))
    assert torch.equal(actual, predictions(model(**inputs)))
    assert steps == []


def test_hooks_on_the_core_still_see_the_locations(steps):
    model, seen = deformable_detr().double().eval(), []
    core = model.model.encoder.layers[0].self_attn.attn
    core.register_forward_hook(lambda _, arguments, __: seen.append(arguments[4].shape[-3:]))
    with patch():
        model(**images())
    assert seen == [(4, 4, 2)]
    assert steps == ["forward"] * 2


def test_attention_weights_can_still_be_asked_for():
    model, inputs = shaken(deformable_detr()).double(), images()
    with patch():
        actual = model(**inputs, output_attentions=True)
    expected = model(**inputs, output_attentions=True)
    assert len(actual.encoder_attentions) == len(actual.cross_attentions) == 1
    for name in "encoder_attentions", "cross_attentions":
        torch.testing.assert_close(actual[name], expected[name])


def test_a_layer_that_computes_something_else_keeps_its_own_code(monkeypatch, steps):
    layer = modeling("deformable_detr").DeformableDetrMultiscaleDeformableAttention
    original = layer.forward

    @functools.wraps(original)
    def doubled(*arguments, **named):
        output, weights = original(*arguments, **named)
        return 2 * output, weights

    monkeypatch.setattr(layer, "forward", doubled)
    model, inputs = shaken(deformable_detr()).double(), images()
    with pytest.warns(UserWarning, match="Attention.forward alone: it computes something else"):
        handle = patch()
    with handle:
        actual = predictions(model(**inputs))
    torch.testing.assert_close(actual, predictions(model(**inputs)))
    assert steps == ["forward"] * 2  # Its core is ours all the same.


def test_patching_draws_no_random_numbers():
    modeling("deformable_detr")
    before = torch.get_rng_state()
    patch().undo()
    assert torch.equal(torch.get_rng_state(), before)


class Layer(torch.nn.Module):
    """One attention layer of a model, called with tensors alone."""

    SHAPES = ((6, 7), (3, 4), (2, 2), (1, 2))

    def __init__(self):
        super().__init__()
        self.attention = shaken(deformable_detr()).model.encoder.layers[0].self_attn
        self.register_buffer("shapes", torch.tensor(self.SHAPES))

    def forward(self, pixels, references):
        levels = dict(spatial_shapes=self.shapes, spatial_shapes_list=self.SHAPES)
        return self.attention(pixels, None, pixels, reference_points=references, **levels)[0]

    @staticmethod
    def example(dtype=torch.float32):
        return torch.randn(2, 60, 32, dtype=dtype), torch.rand(2, 60, 4, 2, dtype=dtype)


def test_torch_func_and_second_derivatives_give_what_they_gave():
    layer, (pixels, references) = Layer().double(), Layer.example(torch.float64)

    def derivatives():
        loss = lambda x, r: layer(x[None], r[None]).square().sum()  # noqa: E731
        each = torch.func.vmap(torch.func.grad(loss))(pixels, references)
        x = pixels[0].clone().requires_grad_()
        (slope,) = torch.autograd.grad(loss(x, references[0]), x, create_graph=True)
        return each, torch.autograd.grad(slope.square().sum(), x)

    try:
        expected = derivatives()
    except RuntimeError as error:
        pytest.skip(f"this PyTorch's grid_sample cannot do that: {error}")
    with patch():
        torch.testing.assert_close(derivatives(), expected)


def test_compile_has_no_graph_break(device, steps):
    layer, example = Layer().to(device), [tensor.to(device) for tensor in Layer.example()]
    torch.compiler.reset()
    with patch():
        actual = torch.compile(layer, fullgraph=True, backend="aot_eager")(*example)
    assert steps == ["forward"]
    assert_matches(actual, layer(*example))


@pytest.mark.parametrize("dynamo", [True, False])
def test_onnx_export_gives_the_graph_that_it_gave(dynamo, tmp_path):
    layer, example, path = Layer().eval(), Layer.example(), tmp_path / "layer.onnx"
    with patch():
        torch.onnx.export(layer, example, path, dynamo=dynamo, input_names=["x", "r"])
    assert b"GridSample" in path.read_bytes()
    feeds = {name: tensor.numpy() for name, tensor in zip("xr", example, strict=True)}
    assert_matches(onnxruntime.InferenceSession(path).run(None, feeds)[0], layer(*example))
