"""Times a call in the way that `cldeform bench` times the library."""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

MAX_CALLS_PER_BATCH = 100
FEWEST_BATCHES, AIMED_BATCHES, MAX_BATCHES = 3, 5, 99
# Few enough that the stream's queue never fills, which would make the host wait.
HOST_CALLS, HOST_BATCHES = 20, 15
CALLS_PER_GRAPH = 10

Call = Callable[[], Any]


def _batch_ms(call: Call, calls: int, device: torch.device, host_only: bool = False) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call()
    returned = time.perf_counter()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return ((returned if host_only else time.perf_counter()) - start) * 1e3 / calls


def time_ms(call: Call, device: torch.device, budget_ms: float) -> float:
    """The median over batches of warm calls that run back to back."""
    _batch_ms(call, 1, device)
    estimate = _batch_ms(call, 1, device)
    calls = min(math.ceil(budget_ms / AIMED_BATCHES / estimate), MAX_CALLS_PER_BATCH)
    deadline = time.perf_counter() + budget_ms / 1e3
    batches: list[float] = []
    while len(batches) < FEWEST_BATCHES or (
        len(batches) < MAX_BATCHES and time.perf_counter() < deadline
    ):
        batches.append(_batch_ms(call, calls, device))
    return statistics.median(batches)


@contextlib.contextmanager
def capturable_stream(device: torch.device) -> Iterator[None]:
    """A graph cannot capture the default stream. All other work must stay on it: torchvision's
    convolution gives wrong results, or faults, on any other."""
    if device.type != "cuda":
        yield
        return
    torch.cuda.synchronize()
    try:
        with torch.cuda.stream(torch.cuda.Stream()):
            yield
    finally:
        torch.cuda.synchronize()


def graph_time_ms(call: Call, device: torch.device, budget_ms: float) -> float:
    """On a GPU, the time of a call that is replayed from a graph, which leaves out the host's."""
    if device.type != "cuda":
        return time_ms(call, device, budget_ms)
    _batch_ms(call, 2, device)
    graph = torch.cuda.CUDAGraph()
    # A backward runs in the stream of its forward, so the capture must be in that one too.
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        for _ in range(CALLS_PER_GRAPH):
            call()
    return time_ms(graph.replay, device, budget_ms) / CALLS_PER_GRAPH


def host_time_ms(call: Call, device: torch.device) -> float:
    """The median over batches of the time until a warm call returns, with the device still busy."""
    calls = HOST_CALLS if device.type == "cuda" else 1
    return statistics.median(_batch_ms(call, calls, device, True) for _ in range(HOST_BATCHES))


def temporary_bytes(calls: Iterable[Call], device: torch.device) -> int | None:
    """The peak memory of any call, less its operands and results. Only GPUs count it."""
    if device.type != "cuda":
        return None
    peak = 0
    for call in calls:
        torch.cuda.reset_peak_memory_stats()
        results = call()
        peak = max(peak, torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated())
        del results
    return peak
