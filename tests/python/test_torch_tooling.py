"""Every operator under PyTorch's tools: opcheck, compile, export, TorchScript, pickle and ONNX."""

import copy
import io
import pickle

import onnx
import onnxruntime
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import cldeform
import cldeform.torch as ct
from support import (
    SAME,
    as_leaves,
    assert_matches,
    assert_same_results,
    attention_problem,
    conv_problem,
    dcn_problem,
    export_traced,
    fused_problem,
    is_float_tensor,
    load_script,
    needs_dynamo_onnx,
    on_each_device,
    packed,
    randn,
    results,
    script,
    trace,
    with_tensors,
)

# From a number that sets the sizes, to a function's keyword arguments.
PROBLEMS = {
    ct.deform_conv1d: lambda n: conv_problem(batch=n, size=(n + 9,), kernel=(3,), padding=(1,)),
    ct.deform_conv2d: lambda n: conv_problem(batch=n, size=(n + 9, n + 20), **SAME),
    ct.deform_conv3d: lambda n: conv_problem(batch=n, size=(n + 2, 5, 7), kernel=(2, 3, 2)),
    ct.dcnv3: lambda n: dcn_problem(batch=n, size=(n + 9, n + 20)),
    ct.dcnv4: lambda n: with_tensors(packed(dcn_problem(batch=n)), torch.nan_to_num),
    ct.ms_deform_attn: lambda n: attention_problem(batch=n, levels=((n + 4, 7), (3, n))),
    ct.fused_ms_deform_attn: lambda n: fused_problem(batch=n, levels=((n + 4, 7), (3, n))),
    ct.max_pool2d: lambda n: {
        "input": randn(n, 3, n + 9, 2 * n + 20),
        "kernel_size": 3,
        "stride": 2,
        "padding": 1,
    },
}
SAMPLERS = [function for function in PROBLEMS if function is not ct.max_pool2d]


def attention_on_lists(value, first, sampling_locations, attention_weights):
    """As in Mask2Former, the level shapes are those of tensors."""
    shapes = [first.shape, (3, value.shape[0])]
    return ct.ms_deform_attn(value, shapes, None, sampling_locations, attention_weights)


def listed_problem(n):
    problem = PROBLEMS[ct.ms_deform_attn](n)
    del problem["spatial_shapes"], problem["level_start_index"]
    return problem | {"first": problem["value"].new_empty((n + 4, 7), dtype=torch.bool)}


PROBLEMS[attention_on_lists] = listed_problem


def each(functions):
    return pytest.mark.parametrize("function", functions, ids=lambda function: function.__name__)


class Model(torch.nn.Module):
    """A convolution with its own offset branch, and pooling."""

    def __init__(self):
        super().__init__()
        self.branch = torch.nn.Conv2d(6, 27, 1)
        self.conv = ct.DeformConv2d(6, 4, 3, padding=1)
        self.pool = ct.MaxPool2d(3, 2, 1)

    def forward(self, x):
        offset, mask = self.branch(x).split([18, 9], 1)
        return self.pool(self.conv(x, offset, mask))


class Recorder(TorchDispatchMode):
    """Collects the calls that reach cldeform's operators."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "cldeform":
            self.calls.append((op, args))
        return op(*args, **kwargs or {})


@each(PROBLEMS)
@on_each_device
def test_opcheck_of_forward_and_backward(function):
    problem = PROBLEMS[function](2)
    if function in (ct.deform_conv2d, ct.max_pool2d):
        problem["input"] = problem["input"].contiguous(memory_format=torch.channels_last)
    with Recorder() as recorder:
        results(function, problem)
    for (op, args), differentiable in zip(recorder.calls, (True, False), strict=True):
        args = [
            a.detach().requires_grad_(differentiable) if is_float_tensor(a) else a for a in args
        ]
        assert set(torch.library.opcheck(op, args).values()) == {"SUCCESS"}


@each(PROBLEMS)
@on_each_device
def test_one_compiled_graph_serves_every_size(function):
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for n in 13, 15:
        problem = PROBLEMS[function](n)
        with torch._dynamo.config.patch(error_on_recompile=n == 15):
            actual = results(compiled, problem)
        for name, expected in results(function, problem).items():
            assert_matches(actual[name], expected)


def test_inductor_with_dynamic_shapes_and_channels_last(device):
    model = Model().to(device)
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for shape in (2, 6, 7, 9), (3, 6, 12, 11):
        problem = {"x": randn(shape).contiguous(memory_format=torch.channels_last)}
        torch.testing.assert_close(results(compiled, problem), results(model, problem))


def test_compile_under_autocast(device):
    model, x = Model().to(device), randn(2, 6, 7, 9).bfloat16()
    with torch.autocast(device, torch.bfloat16):
        output = torch.compile(model, fullgraph=True, backend="aot_eager")(x)
        assert output.dtype == torch.bfloat16
        assert_matches(output, model(x))


@pytest.mark.parametrize("strict", [False, True])
def test_export_with_dynamic_shapes_survives_saving(strict):
    model, example = Model(), (torch.randn(2, 6, 7, 9),)
    if free := getattr(torch.export.Dim, "DYNAMIC", None):
        shapes, x = {"x": {0: free, 2: free, 3: free}}, torch.randn(3, 6, 12, 10)
    else:
        shapes, x = {"x": {0: torch.export.Dim("n", max=99)}}, torch.randn(3, 6, 7, 9)
    file = io.BytesIO()
    torch.export.save(
        torch.export.export(model, example, dynamic_shapes=shapes, strict=strict), file
    )
    program = torch.export.load(file).run_decompositions()
    assert "cldeform.deform_conv2d" in str(program.graph)
    assert "cldeform.max_pool2d" in str(program.graph)
    assert_matches(program.module()(x), model(x))


@each(SAMPLERS)
def test_scripted_functions_have_gradients(function):
    assert_same_results(script(function), function, PROBLEMS[function](2))


def _saved_and_loaded(scripted):
    return load_script(io.BytesIO(scripted.save_to_buffer()))


CONVERSIONS = {
    "script": lambda model, _: _saved_and_loaded(script(model)),
    "trace": lambda model, x: _saved_and_loaded(trace(model, x[:1, :, 1:])),
    "fx": lambda model, _: torch.fx.symbolic_trace(model),
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "deepcopy": lambda model, _: copy.deepcopy(model),
}


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_a_converted_model_gives_the_same_results(conversion):
    model, problem = Model(), {"x": torch.randn(2, 6, 7, 9)}
    converted = CONVERSIONS[conversion](model, problem["x"])
    torch.testing.assert_close(results(converted, problem), results(model, problem))


def test_pickles_name_only_the_public_module():
    assert b"cldeform.torch._" not in pickle.dumps(Model())


def test_inference_mode_and_meta_tensors(device):
    model, x = Model().to(device), randn(2, 6, 7, 9)
    expected = model(x)
    with torch.inference_mode():
        assert_matches(model(x), expected)
    assert model.to("meta")(x.to("meta")).shape == expected.shape


def test_parameters_left_on_the_meta_device_are_an_error():
    layer = ct.DeformConv2d(6, 4, 3, padding=1).to("meta")
    with pytest.raises(RuntimeError, match="some on cpu and some on meta"):
        layer(torch.randn(2, 6, 7, 9), torch.zeros(2, 18, 7, 9))


def _export_program(model, example, path):
    free = torch.export.Dim.DYNAMIC
    program = torch.export.export(model, example, dynamic_shapes=[{0: free, 2: free}])
    torch.onnx.export(program, f=path)


EXPORTERS = {
    "module": lambda *args: torch.onnx.export(*args, dynamic_shapes=[{0: "n", 2: "h"}]),
    "program": _export_program,
    "torchscript": lambda *args: export_traced(
        *args, opset_version=19, input_names=["x"], dynamic_axes={"x": {0: "n", 2: "h"}}
    ),
}


@pytest.mark.parametrize(
    "exporter",
    [
        *(pytest.param(name, marks=needs_dynamo_onnx) for name in ("module", "program")),
        "torchscript",
    ],
)
def test_onnx_export_gives_standard_nodes(exporter, tmp_path):
    model, path = Model().eval(), str(tmp_path / "model.onnx")
    EXPORTERS[exporter](model, (torch.randn(2, 6, 7, 9),), path)
    onnx.checker.check_model(path, full_check=True)
    nodes = {(node.domain, node.op_type) for node in onnx.load(path).graph.node}
    assert {("", "DeformConv"), ("", "MaxPool")} <= nodes
    x = torch.randn(3, 6, 10, 9)
    assert_matches(onnxruntime.InferenceSession(path).run(None, {"x": x.numpy()})[0], model(x))


@needs_dynamo_onnx
def test_onnx_export_of_groups_a_skewed_window_and_absent_operands():
    layer = ct.DeformConv2d(6, 4, bias=False, groups=2, kernel_size=(3, 2), stride=(2, 1),
                            padding=(1, 2), dilation=(1, 2)).double().eval()  # fmt: skip
    example = torch.randn(2, 6, 7, 9).double(), torch.randn(2, 36, 4, 11).double()
    model = torch.onnx.export(layer, example).model_proto
    feeds = {"input": example[0].numpy(), "offset": example[1].numpy()}
    output = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0]
    assert_matches(output, layer(*example), torch.float32)


def on_tensors(function, problem):
    """The function of the problem's floating-point tensors alone, and those tensors."""
    names = [name for name, value in problem.items() if is_float_tensor(value)]
    tensors = tuple(as_leaves(problem)[name] for name in names)
    return lambda *args: function(**problem | dict(zip(names, args, strict=True))), tensors


@each([ct.deform_conv2d, ct.dcnv4, ct.fused_ms_deform_attn, ct.max_pool2d])
@on_each_device
def test_second_forward_mode_and_batched_derivatives_match_finite_differences(function):
    call, tensors = on_tensors(function, with_tensors(PROBLEMS[function](2), torch.Tensor.double))
    options = dict(fast_mode=True, nondet_tol=1e-10, check_batched_grad=True)
    assert torch.autograd.gradcheck(call, tensors, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(call, tensors, check_fwd_over_rev=True, **options)


@each(PROBLEMS)
def test_a_vectorised_jacobian_is_the_plain_one(function):
    call, tensors = on_tensors(function, PROBLEMS[function](2))
    plain, vectorised = (
        torch.autograd.functional.jacobian(
            lambda *args: call(*args).flatten()[5:8], tensors, vectorize=v
        )
        for v in (False, True)
    )
    for actual, expected in zip(vectorised, plain, strict=True):
        assert_matches(actual, expected)


@each([ct.deform_conv2d, ct.dcnv3, ct.ms_deform_attn, ct.max_pool2d])
def test_torch_func_gives_what_autograd_gives(function):
    call, (x, *rest) = on_tensors(function, PROBLEMS[function](2))

    def loss(x):
        return call(x, *rest).square().sum()

    (expected,) = torch.autograd.grad(loss(x), x)
    assert_matches(torch.func.grad(loss)(x), expected)
    with torch.no_grad():
        assert_matches(torch.vmap(loss)(torch.stack([x, x])), torch.stack([loss(x)] * 2))


@pytest.mark.parametrize(
    ("function", "name", "change"),
    [
        (ct.deform_conv2d, "offset", lambda offset: offset[:, :, 1:]),
        (ct.deform_conv2d, "mask", lambda mask: mask.transpose(2, 3)),
        (ct.deform_conv2d, "bias", lambda bias: bias[:1]),
        (ct.ms_deform_attn, "attention_weights", lambda weights: weights[:, :1]),
        (ct.ms_deform_attn, "spatial_shapes", lambda shapes: shapes - 1),
    ],
)
def test_a_wrong_shape_is_refused_under_torch_func_too(function, name, change):
    problem = PROBLEMS[function](2)
    call, (x, *rest) = on_tensors(function, problem | {name: change(problem[name])})
    with pytest.raises(cldeform.ArgumentError):
        torch.func.grad(lambda x: call(x, *rest).sum())(x)


def test_a_backward_function_can_be_mapped():
    problem = conv_problem(**SAME)
    grads = torch.randn(3, 2, 4, 7, 9)

    def backward(grad):
        return ct.deform_conv2d_backward(grad, **problem, needs="offset").offset

    assert_matches(torch.vmap(backward)(grads), torch.stack([backward(grad) for grad in grads]))


def test_the_operator_reads_level_tensors_anew_in_every_call(device):
    """Compiled code reuses a buffer without counting a change."""
    problem = attention_problem()
    ct.ms_deform_attn(**problem)
    problem["spatial_shapes"].data[0] = torch.tensor([7, 6])
    expected = ct.ms_deform_attn(**problem | {"spatial_shapes": [(7, 6), (3, 4)]})
    assert torch.equal(torch.ops.cldeform.ms_deform_attn(*problem.values()), expected)


def test_a_slice_of_a_meta_tensor_is_refused_despite_its_address():
    problem = conv_problem(**SAME) | {"bias": torch.empty(5, device="meta")[1:]}
    with pytest.raises(RuntimeError, match="some on cpu and some on meta"):
        ct.deform_conv2d(**problem)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant, device):
    model, problem = Model().to(device), {"x": randn(2, 6, 7, 9)}
    actual = results(lambda x: checkpoint(model, x, use_reentrant=reentrant), problem)
    torch.testing.assert_close(actual, results(model, problem))


def test_an_operand_changed_before_the_backward_is_an_error():
    problem = as_leaves(conv_problem(**SAME))
    output = ct.deform_conv2d(**problem)
    problem["offset"].detach().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.sum().backward()


def test_the_profiler_sees_the_operators():
    with torch.autograd.profiler.profile() as profile:
        results(ct.deform_conv2d, conv_problem(**SAME))
    names = {event.name for event in profile.function_events}
    assert {"cldeform::deform_conv2d", "cldeform::deform_conv2d_backward"} <= names


def test_calls_with_the_schemas_of_version_1_0_still_work():
    problem = conv_problem(**SAME)
    x, offset, weight, bias, mask = list(problem.values())[:5]
    args = x, offset, weight, bias, [1], [1], [1], mask
    output = torch.ops.cldeform.deform_conv2d(*args)
    assert_matches(output, ct.deform_conv2d(**problem))
    (actual,) = torch.ops.cldeform.deform_conv2d_backward(output, [True] + [False] * 4, *args)
    assert_matches(actual, ct.deform_conv2d_backward(output, **problem).input)
