"""The custom operators for ONNX Runtime. CI's stage `onnxruntime` builds them and runs this."""

import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper

import cldeform
import cldeform.onnxruntime
import cldeform.torch as ct
from support import (
    ROOT,
    SAME,
    SKEWED,
    assert_matches,
    attention_problem,
    conv_problem,
    dcn_problem,
    export_traced,
    run,
    run_python,
    with_tensors,
)
from test_onnx_cases import cases

sys.path.insert(0, str(ROOT / "tools"))
from comparison import command as compare
from comparison import formulas, results
from comparison.bench import Layer

BUILD = Path(os.environ["CLDEFORM_LIBRARY"]).parents[1]
LIBRARY = BUILD / "plugins/onnxruntime/libcldeform_onnxruntime.so"
pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="built without -Donnxruntime_prefix")

FALLBACK = "runs on ONNX Runtime's own kernel"
INPUTS = {
    "DeformConv": ("input", "weight", "offset", "bias", "mask"),
    "MMCVDeformConv2d": ("input", "offset", "weight"),
    "MMCVModulatedDeformConv2d": ("input", "offset", "mask", "weight", "bias"),
    "MMCVMultiScaleDeformableAttention": (
        *("value", "spatial_shapes", "level_start_index"),
        *("sampling_locations", "attention_weights"),
    ),
    "TRTDCNv3": ("input", "offset", "mask"),
}


@pytest.fixture(autouse=True)
def _runs_on_our_kernels(capfd):
    """The runtime's own kernel would pass these tests too, but runs only with a warning."""
    yield
    assert FALLBACK not in capfd.readouterr().err


def make_model(op_type, problem, attributes, *, constants=(), overridable=(), opset=19):
    """One node, with free sizes. The operands that are not constants are the graph's inputs."""
    names = [name if name in problem else "" for name in INPUTS[op_type]]
    while not names[-1]:
        names.pop()
    domain = "" if op_type == "DeformConv" else "mmdeploy"

    def declared(name, like):
        kind = helper.np_dtype_to_tensor_dtype(problem[like].numpy().dtype)
        return helper.make_tensor_value_info(name, kind, None)

    graph = helper.make_graph(
        [helper.make_node(op_type, names, ["y"], domain=domain, **attributes)],
        "test",
        [declared(name, name) for name in names if name and name not in constants],
        [declared("y", names[0])],
        [numpy_helper.from_array(problem[n].numpy(), n) for n in (*constants, *overridable)],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("mmdeploy", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def start(model, *, registered=True, log_level=2, device=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, log_level
    if device:
        options.add_session_config_entry("cldeform.device", device)
    if registered:
        cldeform.onnxruntime.register(options)
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def infer(session, problem, *overridden):
    names = [*(item.name for item in session.get_inputs()), *overridden]
    return session.run(None, {name: problem[name].numpy() for name in names})[0]


def run_node(op_type, problem, attributes, **options):
    return infer(start(make_model(op_type, problem, attributes, **options)), problem)


def without(problem, *names):
    return {name: value for name, value in problem.items() if name not in names}


def conv_attributes(problem):
    """DeformConv's, for a problem of `conv_problem`."""
    weight = problem["weight"]
    return {
        "strides": problem.get("stride"),
        "dilations": problem.get("dilation"),
        "pads": 2 * problem["padding"],
        "group": problem["input"].shape[1] // weight.shape[1],
        "offset_group": problem["offset"].shape[1] // (weight[0, 0].numel() * (weight.dim() - 2)),
    }


def formula(operator, operands, **sizes):
    """In float64, by torchvision or grid_sample."""
    operands = with_tensors(operands, torch.Tensor.double)
    layer = Layer(operator, "", "", len(operands["input"]), **sizes)
    return formulas.make_formula(layer, operands)(operands)


def conv_formula(problem):
    weight, attributes = problem["weight"], conv_attributes(problem)
    ones = (1,) * (weight.dim() - 2)
    return formula(
        "deform-conv",
        without(problem, "stride", "padding", "dilation"),
        k=len(weight),
        size=problem["input"].shape[2:],
        kernel=weight.shape[2:],
        stride=problem.get("stride", ones),
        padding=problem["padding"],
        dilation=problem.get("dilation", ones),
        groups=attributes["group"],
        offset_groups=attributes["offset_group"],
    )


def dcn_attributes(problem):
    return without(problem, *INPUTS["TRTDCNv3"])


@cases("deformconv", "DeformConv")
@pytest.mark.parametrize("opset", [19, 22])
def test_onnx_cases(case, opset):
    ((inputs, (expected,)),) = case.data_sets
    model = helper.make_model(
        case.model.graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9
    )
    feed = {item.name: array for item, array in zip(model.graph.input, inputs, strict=True)}
    (output,) = start(model).run(None, feed)
    np.testing.assert_allclose(output, expected, rtol=case.rtol, atol=case.atol, strict=True)


@pytest.mark.parametrize(
    ("sizes", "absent"),
    [
        (SKEWED | dict(groups=2, offset_groups=3), ()),
        (SAME, ("bias",)),
        (SAME, ("mask",)),
        (SAME, ("bias", "mask")),
        (SAME | dict(batch=0), ()),
        (SAME | dict(dtype=torch.float16), ()),
        (SAME | dict(dtype=torch.float64), ()),
        (dict(size=(11,), kernel=(3,), stride=(2,), padding=(1,)), ()),
        (dict(size=(4, 5, 6), kernel=(2, 1, 3), padding=(1, 0, 2)), ()),
    ],
    ids=["skewed", "no-bias", "no-mask", "neither", "empty", "f16", "f64", "1-D", "3-D"],
)
@pytest.mark.parametrize("constants", [(), ("weight",)], ids=["fed", "constant"])
def test_deform_conv(sizes, absent, constants):
    problem = without(conv_problem(**sizes), *absent)
    output = run_node("DeformConv", problem, conv_attributes(problem), constants=constants)
    assert output.dtype == problem["input"].numpy().dtype
    assert_matches(output, conv_formula(problem))


def test_bfloat16():
    """NumPy has no such type, so casts surround the node."""
    problem = with_tensors(conv_problem(torch.bfloat16, **SAME), torch.Tensor.float)
    model = make_model("DeformConv", problem, conv_attributes(problem), opset=22)
    node = model.graph.node.pop()
    for i, name in enumerate(node.input):
        node.input[i] = f"narrow {name}"
        cast = helper.make_node("Cast", [name], [node.input[i]], to=onnx.TensorProto.BFLOAT16)
        model.graph.node.append(cast)
    node.output[0] = "narrow y"
    widen = helper.make_node("Cast", ["narrow y"], ["y"], to=onnx.TensorProto.FLOAT)
    model.graph.node.extend([node, widen])
    assert_matches(infer(start(model), problem), conv_formula(problem), torch.bfloat16)


def test_uneven_pads_agree_with_the_runtime():
    problem = conv_problem(**SAME)
    model = make_model("DeformConv", problem, {"pads": [0, 2, 2, 0]})
    assert_matches(infer(start(model), problem), infer(start(model, registered=False), problem))


def test_our_kernel_runs():
    """The bits are those of cldeform's own function, and not the runtime's."""
    problem = conv_problem(**SAME)
    model = make_model("DeformConv", problem, conv_attributes(problem))
    ours = ct.deform_conv2d(**problem).numpy()
    assert np.array_equal(infer(start(model), problem), ours)
    assert not np.array_equal(infer(start(model, registered=False), problem), ours)


@pytest.mark.parametrize(
    ("op_type", "absent", "padding"),
    [
        ("MMCVModulatedDeformConv2d", (), [1, 2]),
        ("MMCVModulatedDeformConv2d", ("bias",), [1, 2]),
        ("MMCVDeformConv2d", ("bias", "mask"), [1, 1, 2, 2]),
    ],
)
def test_mmcv_convolutions(op_type, absent, padding):
    problem = without(conv_problem(**SKEWED, groups=2, offset_groups=3), *absent)
    attributes = dict(stride=[2, 1], padding=padding, dilation=[1, 2], groups=2, deform_groups=3)
    output = run_node(op_type, problem, attributes, constants=["weight"])
    assert_matches(output, conv_formula(problem))


def test_mmcv_takes_one_number_for_both_axes():
    problem = conv_problem(**SAME)
    output = run_node("MMCVModulatedDeformConv2d", problem, dict(stride=1, padding=1, dilation=1))
    assert_matches(output, conv_formula(problem))


@pytest.mark.parametrize(
    ("dtype", "index_type"), [(torch.float32, torch.int64), (torch.float16, torch.int32)]
)
def test_attention(dtype, index_type):
    session = None
    for levels in ((6, 7), (3, 4)), ((7, 6), (2, 6)):
        problem = attention_problem(levels=levels)
        problem["value"] = problem["value"].to(dtype)
        for name in "spatial_shapes", "level_start_index":
            problem[name] = problem[name].to(index_type)
        model = make_model("MMCVMultiScaleDeformableAttention", problem, {"im2col_step": 64})
        session = session or start(model)
        value, _, _, locations, weights = problem.values()
        operands = dict(input=value, offset=locations, mask=weights)
        expected = formula("deform-attn", operands, heads=2, queries=5, levels=levels)
        assert_matches(infer(session, problem), expected)


@pytest.mark.parametrize(
    "changes",
    [
        dict(kernel_w=2, stride_h=2, pad_w=2, dilation_w=3, offset_scale=1.5),
        dict(remove_center=1),
    ],
)
def test_dcnv3(changes):
    problem = dcn_problem(**changes)
    pairs = {
        name: (problem[f"{key}_h"], problem[f"{key}_w"])
        for name, key in dict(
            kernel="kernel", stride="stride", padding="pad", dilation="dilation"
        ).items()
    }
    expected = formula(
        "dcn",
        {name: problem[name] for name in INPUTS["TRTDCNv3"]},
        **dict(c=8, size=(6, 7), groups=2, **pairs),
        **{name: problem[name] for name in ("offset_scale", "remove_center")},
    )
    assert_matches(run_node("TRTDCNv3", problem, dcn_attributes(problem)), expected)


@pytest.mark.parametrize("op_type", ["DeformConv", "MMCVModulatedDeformConv2d"])
def test_a_constant_weight_is_packed_once_for_each_recent_shape(op_type, capfd):
    problem = conv_problem(**SAME)
    attributes = {"pads": [1] * 4} if op_type == "DeformConv" else {"padding": 1}
    session = start(make_model(op_type, problem, attributes, constants=["weight"]), log_level=1)

    def packings(*widths):
        for width in widths:
            other = conv_problem(**SAME, size=(7, width)) | {"weight": problem["weight"]}
            assert_matches(infer(session, other), conv_formula(other))
        log = capfd.readouterr().err
        assert FALLBACK not in log
        return log.count("packed a weight")

    assert packings(9, 9, 9) == 1
    assert packings(5, 6, 7, 9, 5, 6, 7, 9) == 3
    assert packings(8, 6, 7, 9) == 1
    assert packings(5) == 1


def test_a_feed_overrides_an_initializer():
    problem = conv_problem(**SAME)
    model = make_model("DeformConv", problem, conv_attributes(problem), overridable=["weight"])
    session = start(model)
    changed = problem | {"weight": torch.randn_like(problem["weight"])}
    assert_matches(infer(session, problem), conv_formula(problem))
    assert_matches(infer(session, changed, "weight"), conv_formula(changed))
    assert_matches(infer(session, problem), conv_formula(problem))


def test_operands_at_odd_addresses():
    problem = conv_problem(**SAME)
    session = start(make_model("DeformConv", problem, {"pads": [1] * 4}, constants=["weight"]))

    def shifted(tensor):
        return torch.empty(tensor.numel() + 1)[1:].view_as(tensor).copy_(tensor)

    for operands in problem, with_tensors(problem, shifted), problem:
        assert_matches(infer(session, operands), conv_formula(problem))


def test_threads_sessions_and_changing_shapes():
    """With more shapes than a node keeps plans for, and sessions that come and go meanwhile."""
    jobs = []
    for _ in range(2):
        weight = {"weight": conv_problem(**SAME)["weight"]}
        problems = [conv_problem(**SAME, size=(7, width)) | weight for width in range(5, 14)]
        model = make_model("DeformConv", problems[0], {"pads": [1] * 4}, constants=["weight"])
        session = start(model)
        jobs += [(model, session, problem, conv_formula(problem)) for problem in problems]

    def work(seed):
        for turn, job in enumerate(random.Random(seed).choices(jobs, k=60)):
            model, session, problem, expected = job
            assert_matches(infer(session if turn % 20 else start(model), problem), expected)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_memory_stays_flat():
    """Keeping the evicted plans would add 57 MB, and those of ended sessions 113 MB."""
    weight = torch.randn(128, 128, 3, 3)
    problems = [
        dict(input=torch.ones(1, 128, 3, 2 + n), offset=torch.ones(1, 18, 1, n), weight=weight)
        for n in range(1, 7)
    ]
    model = make_model("DeformConv", problems[0], {}, constants=["weight"])

    def resident_bytes_after(sessions):
        for _ in range(sessions):
            session = start(model)
            for problem in problems:
                infer(session, problem)
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    warm = resident_bytes_after(4)
    assert resident_bytes_after(48) - warm < 25e6


CONV, MMCV = "DeformConv", "MMCVModulatedDeformConv2d"
ATTENTION, DCN = "MMCVMultiScaleDeformableAttention", "TRTDCNv3"


@pytest.mark.parametrize(
    ("op_type", "attributes", "operands", "message"),
    [
        (CONV, dict(strides=[0, 1]), {}, "strides has the value 0"),
        (CONV, dict(pads=[1, 1, 1, 2**32 + 1]), {}, "pads has the value 4294967297"),
        (CONV, dict(pads=[1, 1]), {}, "pads has 2 values, but input has 2 spatial axes"),
        (CONV, dict(pads=[1] * 8), {}, "pads has 8 values"),
        (CONV, dict(dilations=[1.0, 2.0]), {}, "dilations must hold integers"),
        (CONV, dict(group="2"), {}, "group must hold integers"),
        (CONV, dict(group=[1, 1]), {}, "group has 2 values"),
        (CONV, dict(group=2), {}, "group is 2, but input has 6 channels and weight takes 6"),
        (CONV, dict(offset_group=2), {}, "offset_group is 2, but offset has 18 channels"),
        (CONV, dict(kernel_shape=[3, 5]), {}, r"kernel_shape\[1\] is 5, but weight has 3"),
        (CONV, {}, dict(input=torch.ones(2, 6)), "input has 2 axes"),
        (CONV, {}, dict(weight=torch.ones(())), "weight has shape"),
        (CONV, {}, dict(offset=torch.ones(2, 18, 7, 8)), "offset"),
        (CONV, {}, dict(offset=torch.ones([1] * 9)), "input 2 has 9 axes"),
        (CONV, {}, dict(bias=torch.ones(5)), "bias has shape"),
        (CONV, {}, dict(bias=torch.ones(4).bool()), "input 3 has ONNX's element type 9"),
        (CONV, {}, dict(mask=torch.ones(2, 9, 7, 9).double()), "mask"),
        (CONV, {}, dict(weight=torch.ones(4, 6, 3, 3).half()), "weight"),
        (MMCV, dict(stride=[1, 1, 1]), {}, "stride has 3 values"),
        (MMCV, dict(deform_groups=3), {}, "deform_groups is 3"),
        (ATTENTION, {}, dict(spatial_shapes=torch.ones(2, 2)), "value_spatial_shapes must be"),
        (ATTENTION, {}, dict(level_start_index=torch.tensor([0])), r"index must .* shape \(2\)"),
        (ATTENTION, {}, dict(level_start_index=torch.tensor([0, 41])), "level_starts"),
        (DCN, dict(kernel_w=None), {}, "kernel_w is missing"),
        (DCN, dict(offset_scale=0.0), {}, "offset_scale must be a float other than 0"),
        (DCN, dict(group_channels=3), {}, "8 channels, but group is 2 and group_channels is 3"),
    ],
)
def test_faulty_nodes(op_type, attributes, operands, message):
    problem, sound = {
        CONV: (conv_problem(**SAME), {"pads": [1] * 4}),
        MMCV: (conv_problem(**SAME), {"padding": [1, 1]}),
        ATTENTION: (attention_problem(), {}),
        DCN: (dcn_problem(), dcn_attributes(dcn_problem())),
    }[op_type]
    with pytest.raises(Exception, match=f"cldeform's {op_type}: .*{message}"):
        run_node(op_type, problem | operands, sound | attributes)


@pytest.mark.parametrize("absent", [(), ("bias",), ("bias", "mask")])
def test_the_runtime_runs_what_we_cannot(absent, capfd):
    problem = without(conv_problem(**SKEWED, groups=2, offset_groups=3), *absent)
    model = make_model("DeformConv", problem, conv_attributes(problem), constants=["weight"])
    session = start(model, device="no such device")
    for _ in range(2):
        assert_matches(infer(session, problem), conv_formula(problem))
    log = capfd.readouterr().err
    assert log.count(FALLBACK) == 1
    assert "no such device" in log


def test_other_nodes_need_a_device():
    problem = dcn_problem()
    session = start(make_model(DCN, problem, dcn_attributes(problem)), device="no such device")
    with pytest.raises(Exception, match='"no such device" matches no OpenCL device'):
        infer(session, problem)


def test_the_options_follow_set_device(monkeypatch):
    monkeypatch.setattr(cldeform._context, "_host_device", None)
    cldeform.set_device(cldeform.device_name())
    options = onnxruntime.SessionOptions()
    cldeform.onnxruntime.register(options)
    assert options.get_session_config_entry("cldeform.device") == cldeform.device_name()


def test_without_the_library_register_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("CLDEFORM_LIBRARY", str(tmp_path / "src/libcldeform.so"))
    with pytest.raises(cldeform.Error, match="-Donnxruntime_prefix=DIR"):
        cldeform.onnxruntime.register(onnxruntime.SessionOptions())


def test_registering_twice_is_harmless():
    problem, options = dcn_problem(remove_center=1), onnxruntime.SessionOptions()
    for _ in range(2):
        cldeform.onnxruntime.register(options)
    model = make_model(DCN, problem, dcn_attributes(problem))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    assert_matches(infer(session, problem), ct.dcnv3(**problem))


class Network(torch.nn.Module):
    """Two DCNv2 blocks, among nodes whose definitions depend on the opset."""

    def __init__(self):
        super().__init__()
        self.branches = torch.nn.ModuleList(torch.nn.Conv2d(6, 27, 3, padding=1) for _ in range(2))
        self.convs = torch.nn.ModuleList(
            ct.DeformConv2d(6, 6, 3, padding=1, bias=bias) for bias in (True, False)
        )

    def forward(self, x):
        for branch, conv in zip(self.branches, self.convs, strict=True):
            offset, logits = branch(x).split([18, 9], dim=1)
            x = x + conv(x, offset, logits.sigmoid()).clamp(0, 6)
        return x.softmax(1).flatten(2).mean(2)


@pytest.mark.parametrize("dynamo", [True, False], ids=["dynamo", "traced"])
def test_an_exported_model_gives_the_same_result(dynamo, tmp_path):
    network, example, path = Network().eval(), (torch.randn(2, 6, 7, 9),), tmp_path / "model.onnx"
    if dynamo:
        free = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
        torch.onnx.export(network, example, path, input_names=["x"], dynamic_shapes=(free,))
    else:
        axes = {"x": [0, 2, 3]}
        export_traced(
            network, example, path, input_names=["x"], dynamic_axes=axes, opset_version=19
        )
    model = onnx.load(path)
    assert [node.op_type for node in model.graph.node].count("DeformConv") == 2
    ours, stock = start(model), start(model, registered=False)
    for x in *example, torch.randn(3, 6, 12, 5):
        assert_matches(infer(ours, {"x": x}), infer(stock, {"x": x}))
        assert_matches(infer(ours, {"x": x}), network(x))


@pytest.fixture
def sampling_model(tmp_path):
    """Its first output is the 2x2 image "x" at (0.5, 0.25)."""
    offset = torch.zeros(1, 2, 2, 2)
    offset[0, :, 0, 0] = torch.tensor([0.5, 0.25])
    problem = dict(input=torch.ones(()), weight=torch.ones(1, 1, 1, 1), offset=offset)
    model = make_model("DeformConv", problem, {}, constants=["weight", "offset"])
    model.graph.input[0].name = model.graph.node[0].input[0] = "x"
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_from_c(sampling_model, tmp_path):
    command = [BUILD / "tests/onnxruntime/run_model", LIBRARY, sampling_model]
    assert run(command, CLDEFORM_CACHE_DIR=None, XDG_CACHE_HOME=tmp_path) == "5.625\n5.625\n"
    assert any((tmp_path / "cldeform").iterdir())


def test_the_benchmark(tmp_path, monkeypatch):
    """In this process, to spare the imports."""
    Path(tmp_path, "layers.csv").write_text("name,n,c,k,h,w,kernel,mask\nsmall,2,6,4,7,9,3,1\n")
    options = ["--onnxruntime", "--layers=layers.csv", "--time=1", "--save=saved.json"]
    monkeypatch.setattr(
        sys, "argv", ["compare", f"--cldeform={BUILD}/tools/cli/cldeform", *options]
    )
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.chdir(tmp_path)
    assert compare.main() == 0
    (row,) = results.load(tmp_path / "saved.json").models
    assert row.name == "small"
    assert min(row.stock_ms, row.patched_ms) > 0


def test_a_forked_child_does_not_hang(sampling_model):
    script = f"""
        import os, signal, numpy, onnxruntime, cldeform.onnxruntime
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        cldeform.onnxruntime.register(options)
        session = onnxruntime.InferenceSession({str(sampling_model)!r}, options)
        feed = {{"x": numpy.float32([[[[1, 2], [8, 16]]]])}}
        session.run(None, feed)
        if not os.fork():
            signal.alarm(60)
            os.dup2(1, 2)
            result = session.run(None, feed)[0].flat[0]
            del session
            print(result, flush=True)
            os._exit(0)
        os.wait()
    """
    printed = run_python(script)
    assert "before this process was forked" in printed
    assert printed.endswith("5.625\n")
