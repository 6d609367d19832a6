"""Measures the peers of benchmark rows, each configuration once."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from . import agreement, peers
from .bench import CompareError, Layer
from .formulas import Operands, arrange, uses_torchvision
from .results import Result, Times
from .timing import graph_time_ms, host_time_ms, temporary_bytes, time_ms

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

MakeCalls = Callable[[Layer, Operands, Tensor], peers.Calls]


def _peer_layouts(layer: Layer, ours: str) -> tuple[str, ...]:
    """Convolution gets the faster layout, and pooling ours. The others have one: row-major."""
    return {"deform-conv": ("nchw", "nhwc"), "max-pool": (ours,)}.get(layer.operator, ("nchw",))


def _fastest(trials: list[Times]) -> Times | None:
    if not trials:
        return None
    sizes = [trial.temporary_bytes for trial in trials if trial.temporary_bytes is not None]
    return Times(
        min(trial.forward_ms for trial in trials),
        min(trial.backward_ms for trial in trials),
        min(sizes, default=None),
    )


@dataclass
class PeerBench:
    device: torch.device
    budget_ms: float
    check: bool
    with_compiled: bool
    with_ordinary: bool
    allow_tf32: bool
    from_python: bool
    with_deformops: bool  # As the peer, and both sides replayed from a graph.
    _known: dict[tuple[object, ...], Times | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        torch.backends.cudnn.allow_tf32 = self.allow_tf32
        torch.backends.cuda.matmul.allow_tf32 = self.allow_tf32

    def _time(self, calls: peers.Calls) -> Times:
        directions = (calls.forward, calls.backward)
        timer = graph_time_ms if calls.from_graph or self.with_deformops else time_ms
        forward, backward = (timer(call, self.device, self.budget_ms) for call in directions)
        sizes = [temporary_bytes(call, self.device) for call in directions]
        return Times(forward, backward, max((s for s in sizes if s is not None), default=None))

    def _trials(
        self, make: MakeCalls, layer: Layer, tensors: Operands, dtype: str, layouts: tuple[str, ...]
    ) -> list[Times]:
        trials = []
        for layout in layouts:
            operands = {k: arrange(v, DTYPES[dtype], layout) for k, v in tensors.items()}
            grad_output = operands.pop("grad_output")
            try:
                trials.append(self._time(make(layer, operands, grad_output)))
            except RuntimeError as error:
                where = f"{layer.name} {dtype} {layout}"
                print(f"compare: {where}: a peer failed: {str(error)[:400]}", file=sys.stderr)
        return trials

    def _best(self, make: MakeCalls, row: dict[str, Any], tensors: Operands) -> Times | None:
        """None if the peer runs in no layout."""
        layer = Layer(**row["layer"])
        # torchvision has no bf16.
        dtype = "f16" if row["dtype"] == "bf16" and uses_torchvision(layer) else row["dtype"]
        layouts = _peer_layouts(layer, row["layout"])
        offsets = None if make is peers.ordinary_convolution else row["offsets"]
        key = (make, repr(layer), dtype, layouts, offsets)
        if key not in self._known:
            tried = layouts[:1] if make is peers.compiled else layouts
            self._known[key] = _fastest(self._trials(make, layer, tensors, dtype, tried))
        return self._known[key]

    def compare(self, row: dict[str, Any], folder: Path, mode: str) -> Result:
        """row comes from `cldeform bench --json --evidence folder`."""
        layer, evidence = Layer(**row["layer"]), row["evidence"]
        tensors = agreement.load_operands(evidence, folder, self.device)
        name, make = peers.peer_name(layer), peers.public if self.from_python else peers.eager
        narrow_sums = None
        if self.with_deformops:
            if layer.operator not in ("dcn", "deform-attn"):
                raise CompareError("--deformops takes layers of DCN and attention")
            from . import deformops_peer

            name, make = "deformops", deformops_peer.wide_sums
            if row["dtype"] != "f32":
                narrow_sums = self._best(deformops_peer.narrow_sums, row, tensors)
        peer = self._best(make, row, tensors)
        if peer is None:
            raise CompareError(f"{name} cannot run this layer")
        compiles = self.with_compiled and name == "grid_sample"
        convolves = self.with_ordinary and layer.operator == "deform-conv"
        rounds = self.allow_tf32 and row["dtype"] == "f32"
        result = Result(
            name=layer.name,
            set=layer.set,
            dtype=row["dtype"],
            layout=row["layout"],
            offsets=row["offsets"],
            mode=mode,
            device=row["device"],
            paths="/".join(dict.fromkeys((row["path"], row["backward_path"]))),
            ours=Times(row["forward_ms"], row["backward_ms"], row["scratch_bytes"]),
            copy_shares=[row["forward_copy_share"], row["backward_copy_share"]],
            peer_name=name,
            peer=peer,
            compiled=self._best(peers.compiled, row, tensors) if compiles else None,
            ordinary=self._best(peers.ordinary_convolution, row, tensors) if convolves else None,
            errors={},
            tolerance=agreement.TOLERANCES["tf32" if rounds else row["dtype"]],
            narrow_sums=narrow_sums,
        )
        if self.from_python:
            return self._with_ours_from_python(result, layer, tensors)
        errors = agreement.result_errors(layer, tensors, evidence, folder) if self.check else {}
        return replace(result, errors=errors)

    def _with_ours_from_python(self, result: Result, layer: Layer, tensors: Operands) -> Result:
        from .ours import make_formula

        rounded = {name: tensor.to(DTYPES[result.dtype]) for name, tensor in tensors.items()}
        operands = {name: tensor for name, tensor in rounded.items() if name != "grad_output"}
        calls = peers.as_in_training(make_formula(layer), operands, rounded["grad_output"])
        times = self._time(calls)
        if self.device.type == "cuda" and not self.with_deformops:
            node = peers.backward_node(calls.forward(), rounded["grad_output"], layer)
            host_ms = [host_time_ms(calls.forward, self.device)]
            with torch.no_grad():
                times = replace(times, host_ms=[*host_ms, host_time_ms(node, self.device)])
        names = ["output", *(f"grad_{name}" for name in operands)]
        found = dict(zip(names, [calls.forward().detach(), *calls.backward()], strict=True))
        errors = agreement.whole_errors(layer, rounded, found) if self.check else {}
        return replace(result, ours=times, copy_shares=[], errors=errors)
