"""What is particular to CUDA tensors: streams, graphs, memory, threads and processes."""

import contextlib
import sys
import textwrap
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import cldeform.torch as ct
from cldeform.torch import _devices
from support import (
    SAME,
    as_leaves,
    assert_matches,
    attention_problem,
    conv_problem,
    dcn_problem,
    fused_problem,
    is_float_tensor,
    packed,
    randn,
    results,
    run,
    with_tensors,
)

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.parametrize("device", ["cuda"], indirect=True),
]

LEVELS = {"spatial_shapes": [(6, 7), (3, 4)], "level_start_index": [0, 42]}
PROBLEMS = {
    ct.deform_conv2d: lambda: conv_problem(**SAME),
    ct.dcnv3: dcn_problem,
    ct.dcnv4: lambda: with_tensors(packed(dcn_problem()), torch.nan_to_num),
    ct.ms_deform_attn: lambda: attention_problem() | LEVELS,
    ct.fused_ms_deform_attn: lambda: fused_problem() | LEVELS,
    ct.max_pool2d: lambda: dict(input=randn(2, 3, 9, 11), kernel_size=3, stride=2, padding=1),
}
each_function = pytest.mark.parametrize(
    "function", PROBLEMS, ids=lambda function: function.__name__
)


def step(function, problem):
    """The output and all gradients, with no traffic between host and device."""
    leaves = as_leaves(problem)
    output = function(**leaves)
    return output.detach(), *torch.autograd.grad(
        output, list(filter(is_float_tensor, leaves.values())), output
    )


def assert_all_match(actual, expected):
    for pair in zip(actual, expected, strict=True):
        assert_matches(*pair)


def copy_into(problem, source):
    for name, value in source.items():
        if is_float_tensor(value):
            problem[name].copy_(value)


@contextlib.contextmanager
def synchronisations():
    """Gives a list with PyTorch's warning for each."""
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("ignore")
            warnings.filterwarnings("always", "called a synchronizing")
            yield seen
    finally:
        torch.cuda.set_sync_debug_mode("default")


@each_function
def test_a_call_follows_the_current_stream_and_does_not_wait_for_it(function):
    problem, source = PROBLEMS[function](), PROBLEMS[function]()
    expected, stream = step(function, source), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        step(function, problem)  # The allocator may wait while it gets a stream's first blocks.
        copy_into(source, with_tensors(source, torch.clone))  # And a first launch may.
        torch.cuda.synchronize()
        torch.cuda._sleep(2_000_000_000)
        copy_into(problem, source)
        actual = step(function, problem)
        assert not stream.query()
    stream.synchronize()
    assert_all_match(actual, expected)


@each_function
def test_frequent_calls_keep_their_own_tensors_while_the_stream_is_busy(function):
    """The library replays these from a graph, whose addresses it changes under earlier launches."""
    problems = [PROBLEMS[function]() for _ in range(3)]
    expected = [step(function, problem) for problem in problems]
    torch.cuda._sleep(500_000_000)
    found = [step(function, problem) for problem in problems * 15]
    for actual, wanted in zip(found, expected * 15, strict=True):
        assert_all_match(actual, wanted)


@each_function
def test_a_cuda_graph_replays_on_new_data(function):
    problem, graph = PROBLEMS[function](), torch.cuda.CUDAGraph()
    step(function, problem)
    with torch.cuda.graph(graph):
        captured = step(function, problem)
    for _ in range(2):
        source = PROBLEMS[function]()
        copy_into(problem, source)
        expected = step(function, source)
        graph.replay()
        assert_all_match(captured, expected)


@each_function
def test_reduce_overhead_follows_new_data(function):
    torch._dynamo.utils.counters.clear()
    torch.compiler.reset()
    compiled = torch.compile(function, mode="reduce-overhead", fullgraph=True)
    for _ in range(4):
        problem = PROBLEMS[function]()
        torch.compiler.cudagraph_mark_step_begin()
        assert_all_match(step(compiled, problem), step(function, problem))
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def test_reduce_overhead_follows_new_level_shapes_in_a_tensor():
    torch.compiler.reset()
    compiled = torch.compile(ct.ms_deform_attn, mode="reduce-overhead", fullgraph=True)
    for levels in [((6, 7), (3, 4))] * 3 + [((7, 6), (2, 6))]:
        problem = attention_problem(levels=levels)
        torch.compiler.cudagraph_mark_step_begin()
        assert_all_match(step(compiled, problem), step(ct.ms_deform_attn, problem))


def test_scratch_comes_from_pytorchs_allocator_and_goes_back():
    problem = conv_problem(size=(64, 64), **SAME)
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    output = ct.deform_conv2d(**problem)
    assert torch.cuda.memory_allocated() == before + output.nbytes
    assert torch.cuda.max_memory_allocated() > before + output.nbytes


def test_threads_with_streams_of_their_own_get_the_single_threaded_bits(deterministic):
    problems = [conv_problem(size=(20 + n, 30), **SAME) for n in range(8)]
    expected = [step(ct.deform_conv2d, problem) for problem in problems]
    torch.cuda.synchronize()

    def work(problem):
        with torch.cuda.stream(torch.cuda.Stream()):
            steps = [step(ct.deform_conv2d, problem) for _ in range(20)]
            torch.cuda.current_stream().synchronize()
        return steps

    with ThreadPoolExecutor(8) as threads:
        for steps, single in zip(threads.map(work, problems), expected, strict=True):
            torch.testing.assert_close(steps, [single] * 20, rtol=0, atol=0)


def test_level_tensors_are_read_once_while_they_are_unchanged():
    problem = attention_problem()
    on_cpu = {name: problem[name].cpu() for name in LEVELS}
    step(ct.ms_deform_attn, problem | LEVELS)
    for change, count in (LEVELS, 0), (on_cpu, 0), ({}, 1), ({}, 0):
        with synchronisations() as seen:
            step(ct.ms_deform_attn, problem | change)
        assert len(seen) == count


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_change_to_the_level_shapes_is_noticed(mode):
    with mode():
        problem = attention_problem()
        ct.ms_deform_attn(**problem)
        problem["spatial_shapes"][0] = torch.tensor([7, 6])
        listed = problem | {"spatial_shapes": [(7, 6), (3, 4)]}
        assert torch.equal(ct.ms_deform_attn(**problem), ct.ms_deform_attn(**listed))


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_capture_needs_level_tensors_that_were_read_before():
    problem, graph = attention_problem(), torch.cuda.CUDAGraph()
    with pytest.raises(RuntimeError, match="pass them as lists"), torch.cuda.graph(graph):
        ct.ms_deform_attn(**problem)
    expected, graph = ct.ms_deform_attn(**problem), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        actual = ct.ms_deform_attn(**problem)
    graph.replay()
    assert torch.equal(actual, expected)


def test_tensors_on_two_devices_are_refused():
    problem = conv_problem(**SAME)
    with pytest.raises(RuntimeError, match="input is on cuda:0 and bias is on cpu"):
        ct.deform_conv2d(**problem | {"bias": problem["bias"].cpu()})


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="PyTorch has fewer than two CUDA devices")
def test_the_tensors_device_is_used_and_the_current_one_stays():
    problem = conv_problem(**SAME)
    moved = with_tensors(problem, lambda tensor: tensor.to("cuda:1"))
    assert_all_match(step(ct.deform_conv2d, moved), step(ct.deform_conv2d, problem))
    assert torch.cuda.current_device() == 0


@each_function
def test_without_the_back_end_tensors_are_copied_with_one_warning(function, monkeypatch, caplog):
    problem = PROBLEMS[function]()
    expected = results(function, problem)
    reason = f"no reason in {function.__name__}"
    monkeypatch.setattr(_devices, "_accelerator", lambda _: reason)
    monkeypatch.setattr(_devices, "_refusals", {})
    torch.testing.assert_close(results(function, problem), expected)
    assert caplog.messages == [f"tensors on cuda:0 are copied through the host: {reason}"]


def test_two_processes_train_under_ddp(tmp_path):
    script = """
        import copy, sys, torch
        from torch import distributed, nn
        from cldeform.torch import DeformConv2d

        def train(rank, store):
            distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
            torch.manual_seed(0)
            layer = DeformConv2d(6, 4, 3, padding=1).cuda()
            x, offset = torch.randn(2, 6, 7, 9).cuda(), torch.randn(2, 18, 7, 9).cuda()
            shared = nn.parallel.DistributedDataParallel(copy.deepcopy(layer))
            shared(x[rank, None], offset[rank, None]).square().mean().backward()
            layer(x, offset).square().mean().backward()
            torch.testing.assert_close(shared.module.weight.grad, layer.weight.grad)
            print("same")
            distributed.destroy_process_group()

        if __name__ == "__main__":
            torch.multiprocessing.spawn(train, (sys.argv[1],), nprocs=2)
    """
    (tmp_path / "train.py").write_text(textwrap.dedent(script))
    printed = run(
        [sys.executable, tmp_path / "train.py", (tmp_path / "store").as_uri()],
        GLOO_SOCKET_IFNAME="lo",
    )
    assert printed.count("same") == 2
