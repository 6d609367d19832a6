"""patch() for the projects that have no package: how they call, against small imitations."""

import functools
import importlib
import pickle
import sys
import textwrap

import pytest
import torch
import torchvision

import cldeform.torch as ct
from cldeform.torch._seams import internimage
from support import (
    SAME,
    SKEWED,
    assert_matches,
    assert_same_results,
    attention_problem,
    conv_problem,
    dcn_problem,
    output_gradient,
    packed,
    results,
    with_tensors,
)

pytestmark = pytest.mark.filterwarnings("error:cldeform leaves")

DCN_FUNCTIONS = """
    import torch

    class V1(torch.autograd.Function):
        @staticmethod
        def forward(ctx, input, offset, weight, stride=1, padding=0, dilation=1, groups=1,
                    deformable_groups=1, im2col_step=64):
            raise NotImplementedError("only on CUDA")

    class V2(torch.autograd.Function):
        @staticmethod
        def forward(ctx, input, offset, mask, weight, bias=None, stride=1, padding=0, dilation=1,
                    groups=1, deformable_groups=1):
            raise NotImplementedError("only on CUDA")

    deform_conv, modulated_deform_conv = V1.apply, V2.apply

    class DeformConv(torch.nn.Module):
        def forward(self, input, offset, weight, stride=1, padding=0, dilation=1, groups=(1, 1)):
            return deform_conv(input, offset, weight, stride, padding, dilation, *groups)

    class ModulatedDeformConv(torch.nn.Module):
        def forward(self, input, offset, weight, bias, mask, stride=1, padding=0, dilation=1,
                    groups=(1, 1)):
            return modulated_deform_conv(
                input, offset, mask, weight, bias, stride, padding, dilation, *groups)
"""
DUMMIES = """
    try:
        from detectron2 import _C
    except ImportError:
        DeformConv, ModulatedDeformConv = type("Dummy", (), {}), type("Dummy", (), {})
        deform_conv, modulated_deform_conv = lambda: None, lambda: None
"""
# As upstream, the function hides the module of its name.
EXPORTS = "from .deform_conv import DeformConv, ModulatedDeformConv, deform_conv"
DETECTRON2 = {
    "detectron2/layers/__init__.py": EXPORTS,
    "detectron2/layers/deform_conv.py": DCN_FUNCTIONS + DUMMIES,
}
PROJECTS = {
    "basicsr": {
        "basicsr/ops/dcn/__init__.py": EXPORTS,
        "basicsr/ops/dcn/deform_conv.py": DCN_FUNCTIONS,
    },
    "detectron2": DETECTRON2,
    "detectron2_compiled": DETECTRON2 | {"detectron2/_C.py": "def has_cuda(): return True"},
}


@pytest.fixture(params=PROJECTS)
def layers(request, project):
    """The name of the package that exports the layers."""
    files = PROJECTS[request.param]
    project(files)
    return next(iter(files)).removesuffix("/__init__.py").replace("/", ".")


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_convolution_layers(layers, is_imported_first, device, steps):
    if is_imported_first:
        importlib.import_module(layers)
    v2 = conv_problem(torch.float64, groups=2, offset_groups=3, **SKEWED)
    v1 = {name: value for name, value in v2.items() if name not in ("bias", "mask")}
    with ct.patch("basicsr", "detectron2"):
        module = importlib.import_module(layers)
        for layer, problem in (module.DeformConv(), v1), (module.ModulatedDeformConv(), v2):
            ours = functools.partial(layer, groups=(2, 3))
            assert_same_results(ours, torchvision.ops.deform_conv2d, problem)
        assert type(pickle.loads(pickle.dumps(layer))) is module.ModulatedDeformConv
        assert_matches(module.deform_conv(*v1.values(), 2, 3), ct.deform_conv2d(**v1))
    assert steps == ["forward", "backward"] * 2 + ["forward"] * 2
    with pytest.raises((NotImplementedError, TypeError)):
        module.deform_conv(*v1.values(), 2, 3)


def test_convolutions_have_no_slope_at_minus_one(layers):
    problem = conv_problem(torch.float64, **SAME)
    problem["offset"].zero_()
    with ct.patch():
        gradient = results(importlib.import_module(layers).ModulatedDeformConv(), problem)["offset"]
    assert not gradient[:, :6, 0].any()
    assert gradient[:, 6:, 0, 1:-1].all()


def test_detectron2_is_not_led_to_believe_in_its_extension(project):
    project(DETECTRON2)
    with ct.patch():
        importlib.import_module("detectron2.layers")
        with pytest.raises(ImportError):
            from detectron2 import _C  # noqa: F401


def on_the_edge(problem):
    """Zero offsets put the outer points at exactly -1."""
    problem["offset"][0] = 0
    return problem


def strict_results(function, problem):
    return results(functools.partial(function, zero_slope_at_minus_one=True), problem)


@pytest.mark.parametrize("remove_center", [[], [1]], ids=["1.0", "1.1"])
def test_the_dcnv3_extension(remove_center, device):
    problem = dcn_problem(torch.float64, remove_center=len(remove_center))
    problem = on_the_edge(problem)
    common, expected = list(problem.values())[:-2], strict_results(ct.dcnv3, problem)
    with ct.patch("InternImage"):
        import DCNv3
        import pkg_resources

        assert float(pkg_resources.get_distribution("DCNv3").version) > 1.0
        assert pkg_resources.get_distribution("pytest").version == pytest.__version__
        output = DCNv3.dcnv3_forward(*common, 256, *remove_center)
        grad = output_gradient(output.shape).to(output)
        gradients = DCNv3.dcnv3_backward(*common, grad, 256, *remove_center)
    torch.testing.assert_close([output, *gradients], list(expected.values()))
    assert not torch.allclose(gradients[1], results(ct.dcnv3, problem)["offset"])
    with pytest.raises(ImportError):
        import DCNv3


def test_a_missing_pkg_resources_is_there_only_for_internimage(project, monkeypatch):
    text = f"""
        import DCNv3
        import pkg_resources

        version = pkg_resources.get_distribution("DCNv3").version

        def dcnv3_core_pytorch({", ".join(internimage._COMMON)}): pass
    """
    files = {f"{package}/dcnv3_func.py": text for package in ("one", "two")}
    project({**files, "pkg_resources.py": "raise ImportError"})
    monkeypatch.delitem(sys.modules, "pkg_resources", raising=False)
    with ct.patch("InternImage"):
        for package in "one", "two":
            assert importlib.import_module(f"{package}.dcnv3_func").version == "1.1"
            with pytest.raises(ImportError):
                importlib.import_module("pkg_resources")


def test_internimages_grid_sample_function(project, steps):
    problem = dcn_problem(torch.float64)
    names = ", ".join(name for name in problem if name != "im2col_step")
    project({
        "net/ops/__init__.py": "from .dcnv3_func import dcnv3_core_pytorch",
        "net/ops/dcnv3_func.py": f"def dcnv3_core_pytorch({names}): return 'original'",
    })  # fmt: skip
    ops = importlib.import_module("net.ops")
    arguments = [value for name, value in problem.items() if name != "im2col_step"]
    with ct.patch():
        assert_matches(ops.dcnv3_core_pytorch(*arguments), ct.dcnv3(**problem))
    assert ops.dcnv3_core_pytorch(*arguments) == "original"


@pytest.fixture
def dcnv4():
    with ct.patch("DCNv4"):
        yield importlib.import_module("DCNv4")


def test_the_dcnv4_extension_and_function(dcnv4, device):
    problem = with_tensors(packed(on_the_edge(dcn_problem(torch.float64))), torch.nan_to_num)
    common, expected = list(problem.values())[:-1], strict_results(ct.dcnv4, problem)
    output = dcnv4.ext.dcnv4_forward(*common, 0, 8, 256, False)
    grad = output_gradient(output.shape).to(output)
    gradients = dcnv4.ext.dcnv4_backward(*common, grad, 0, 8, 256, False)
    torch.testing.assert_close([output, *gradients], list(expected.values()))
    function = importlib.import_module("DCNv4.functions").DCNv4Function
    torch.testing.assert_close(results(lambda **p: function.apply(*p.values()), problem), expected)
    with pytest.raises(NotImplementedError, match="dcnv4_forward with softmax"):
        dcnv4.ext.dcnv4_forward(*common, 0, 8, 256, True)


def test_flash_attention_takes_pairs_and_then_logits(dcnv4, device):
    problem = attention_problem(torch.float64)
    value, *levels, locations, logits = problem.values()
    problem = dict(value=value, both=torch.cat([locations.flatten(3), logits.flatten(3)], -1))

    def reference(value, both):
        weights = both[..., 16:].softmax(-1).view(logits.shape)
        return ct.ms_deform_attn(
            value, levels[0].tolist(), None, both[..., :16].view(locations.shape), weights
        )

    def function(value, both):
        return dcnv4.FlashDeformAttnFunction.apply(value, *levels, both, 64, 4)

    expected = assert_same_results(function, reference, problem)
    operands = value, *levels, problem["both"]
    output = dcnv4.ext.flash_deform_attn_forward(*operands, 64, 4, 8, 256)
    grad = output_gradient(output.shape).to(output)
    gradients = dcnv4.ext.flash_deform_attn_backward(*operands, grad, 64, 4, 8, 256)
    torch.testing.assert_close([output, *gradients], list(expected.values()))


def shapes_of(layer):
    return {name: tuple(tensor.shape) for name, tensor in layer.state_dict().items()}


def linear(name, outputs, inputs):
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def test_dcnv4s_layers_have_the_parameters_of_its_checkpoints(dcnv4):
    projections = linear("value_proj", 32, 32) | linear("output_proj", 32, 32)
    assert shapes_of(dcnv4.DCNv4(32, group=2, dw_kernel_size=3, center_feature_scale=True)) == {
        **projections,
        **linear("offset_mask", 56, 32),
        "offset_mask_dw.weight": (32, 1, 3, 3),
        "offset_mask_dw.bias": (32,),
        "center_feature_scale_proj_weight": (2, 32),
        "center_feature_scale_proj_bias": (2,),
    }
    bare = dcnv4.DCNv4(32, group=2, remove_center=True, without_pointwise=True, act_layer="GELU")
    assert shapes_of(bare) == linear("offset_mask", 48, 32)
    flash = dcnv4.FlashDeformAttn(32, n_levels=2, n_heads=8, n_points=3)
    sampling = linear("sampling_offsets", 96, 32) | linear("attention_weights", 48, 32)
    assert shapes_of(flash) == projections | sampling
    second_head = flash.sampling_offsets.bias.view(8, 2, 3, 2)[1]
    assert_matches(second_head, torch.tensor([[1.0, 1], [2, 2], [3, 3]]).expand(2, 3, 2))
    gated = dcnv4.DCNv4(32, center_feature_scale=True)
    assert b"cldeform" not in pickle.dumps([bare, flash, gated])
    gate = pickle.loads(pickle.dumps(gated)).center_feature_scale_module
    assert type(gate) is importlib.import_module("DCNv4.modules.dcnv4").CenterFeatureScaleModule


def test_the_dcnv4_layer_with_equal_weights_is_a_gated_box_filter(dcnv4):
    layer = dcnv4.DCNv4(8, group=2, dw_kernel_size=3, center_feature_scale=True).double()
    layer.offset_mask.bias.data[:54].view(2, 27)[:, 18:] = 1 / 9
    layer.center_feature_scale_proj_weight.data.normal_()

    def reference(input, shape):
        value = layer.value_proj(input)
        planes = value.transpose(1, 2).unflatten(2, shape)
        mean = torch.nn.functional.avg_pool2d(planes, 3, 1, 1).flatten(2).transpose(1, 2)
        gate = (mean @ layer.center_feature_scale_proj_weight.T).sigmoid()[..., [0] * 4 + [1] * 4]
        return layer.output_proj(mean * (1 - gate) + value * gate)

    assert_same_results(layer, reference, dict(input=torch.randn(2, 42, 8).double(), shape=(6, 7)))
    square = torch.randn(2, 25, 8).double()
    assert_matches(layer(square), reference(square, (5, 5)))


def test_the_flash_layer_at_first_averages_its_points(dcnv4):
    layer, problem = dcnv4.FlashDeformAttn(16, 2, 2, 4).double(), attention_problem(torch.float64)
    value, shapes, starts, _, weights = problem.values()
    references, padding = torch.rand(2, 5, 2, 2).double(), torch.rand(2, 54) < 0.2
    offsets = layer.sampling_offsets.bias.view(2, 2, 4, 2) / shapes.flip(1)[:, None]
    projected = (layer.value_proj(value.flatten(2)) * ~padding[..., None]).view(value.shape)
    points = references[:, :, None, :, None] + offsets, torch.full_like(weights, 1 / 8)
    expected = layer.output_proj(ct.ms_deform_attn(projected, shapes, starts, *points))
    query = torch.randn(2, 5, 16).double()
    assert_matches(layer(query, references, value.flatten(2), shapes, starts, padding), expected)


def compiled(name, count):
    """Imitates a function of pybind11's, which has its signature only in its docstring."""
    parameters = ", ".join(f"arg{at}: int" for at in range(count))
    return textwrap.dedent(f"""
        def {name}(*arguments): return "original"
        {name}.__doc__, {name}.__signature__ = "{name}({parameters}) -> int", "none"
    """)


def test_a_working_dcnv4_package_keeps_its_classes(project):
    counts = dict(dcnv4_forward=18, dcnv4_backward=19)
    counts |= dict(flash_deform_attn_forward=8, flash_deform_attn_backward=9)
    project({
        "DCNv4/__init__.py": "from . import ext\nDCNv4 = 'its own'",
        "DCNv4/ext.py": "".join(compiled(*entry) for entry in counts.items()),
    })  # fmt: skip
    problem = packed(dcn_problem(torch.float64))
    with ct.patch() as handle:
        import DCNv4

        assert handle.patched["dcnv4"] == [f"DCNv4.ext.{name}" for name in counts]
        assert_matches(
            DCNv4.ext.dcnv4_forward(*problem.values(), 8, 256, False), ct.dcnv4(**problem)
        )
    assert DCNv4.DCNv4 == "its own"
    assert DCNv4.ext.dcnv4_forward() == "original"


@pytest.mark.parametrize(
    "files",
    [{"DCNv4/__init__.py": "from . import ext\nraise OSError('no driver')", "DCNv4/ext.py": ""},
     {"DCNv4/README.md": ""}],
    ids=["fails", "clone"],
)  # fmt: skip
def test_a_dcnv4_that_cannot_be_imported_gets_the_stand_in(project, files, caplog):
    project(files)
    with ct.patch():
        from DCNv4 import DCNv4, ext

        assert issubclass(DCNv4, torch.nn.Module)
        assert callable(ext.dcnv4_forward)
    assert ("failed to load: no driver" in caplog.text) == (len(files) == 2)
    assert not [name for name in sys.modules if name.startswith("DCNv4")]
