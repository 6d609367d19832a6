"""Measures the peers of benchmark rows, each configuration once."""

import argparse
import contextlib
import sys
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from . import agreement, peers
from .bench import CompareError, Layer
from .formulas import Operands, arrange, fuse, uses_torchvision
from .results import Result, Times
from .timing import capturable_stream, graph_time_ms, host_time_ms, temporary_bytes, time_ms

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

MakeCalls = Callable[[Layer, Operands, Tensor], peers.Calls]


def _peer_layouts(layer: Layer, ours: str) -> tuple[str, ...]:
    """Convolution gets the faster layout, and pooling ours. The others have one: row-major."""
    return {"deform-conv": ("nchw", "nhwc"), "max-pool": (ours,)}.get(layer.operator, ("nchw",))


class PeerBench:
    def __init__(self, device: torch.device, options: argparse.Namespace) -> None:
        self.device, self.options = device, options
        self._known: dict[tuple[object, ...], Times | None] = {}
        torch.backends.cudnn.allow_tf32 = options.allow_tf32
        torch.backends.cuda.matmul.allow_tf32 = options.allow_tf32

    def _time(self, make: Callable[[], peers.Calls], from_graph: bool) -> Times:
        from_graph |= self.options.deformops
        timer = graph_time_ms if from_graph else time_ms
        with capturable_stream(self.device) if from_graph else contextlib.nullcontext():
            calls = make()
            forward, backward = (timer(call, self.device, self.options.time) for call in calls)
            return Times(forward, backward, temporary_bytes(calls, self.device))

    def _best(self, make: MakeCalls, row: dict[str, Any], tensors: Operands) -> Times | None:
        """The peer's best figures over its layouts, or None if it runs in none."""
        layer, is_ordinary = Layer(**row["layer"]), make is peers.ordinary_convolution
        # torchvision has no bf16.
        dtype = "f16" if row["dtype"] == "bf16" and uses_torchvision(layer) else row["dtype"]
        layouts = _peer_layouts(layer, row["layout"])[: 1 if make is peers.compiled else None]
        key = (make, repr(layer), dtype, layouts, None if is_ordinary else row["offsets"])
        if key not in self._known:
            trials = []
            for layout in layouts:
                operands = {k: arrange(v, DTYPES[dtype], layout) for k, v in tensors.items()}
                grad_output = operands.pop("grad_output")
                try:
                    calls = partial(make, layer, operands, grad_output)
                    trials.append(self._time(calls, is_ordinary))
                except RuntimeError as error:
                    where = f"{layer.name} {dtype} {layout}"
                    print(f"compare: {where}: a peer failed: {str(error)[:400]}", file=sys.stderr)
            columns = zip(*map(astuple, trials), strict=True)
            best: list[Any] = [None if None in column else min(column) for column in columns]
            self._known[key] = Times(*best) if trials else None
        return self._known[key]

    def compare(self, row: dict[str, Any], folder: Path, mode: str) -> Result:
        """row comes from `cldeform bench --json --evidence folder`."""
        layer, evidence = Layer(**row["layer"]), row["evidence"]
        if layer.softmax or layer.references:
            raise CompareError("use --fused on the layer without its softmax and references")
        tensors = agreement.load_operands(evidence, folder, self.device)
        if self.options.fused:
            if layer.operator != "deform-attn":
                raise CompareError("--fused takes layers of attention")
            tensors = fuse(layer, tensors)
        name, make = (
            peers.peer_name(layer),
            peers.public if self.options.from_python else peers.eager,
        )
        narrow_sums = None
        if self.options.deformops:
            if layer.operator not in ("dcn", "deform-attn"):
                raise CompareError("--deformops takes layers of DCN and attention")
            from . import deformops_peer

            name, make = "deformops", deformops_peer.wide_sums
            if row["dtype"] != "f32":
                narrow_sums = self._best(deformops_peer.narrow_sums, row, tensors)
        peer = self._best(make, row, tensors)
        if peer is None:
            raise CompareError(f"{name} cannot run this layer")
        compiles = self.options.compile and name == "grid_sample"
        convolves = not self.options.no_cudnn and layer.operator == "deform-conv"
        rounds = self.options.allow_tf32 and row["dtype"] == "f32"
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
        if self.options.from_python:
            return self._with_ours_from_python(result, layer, tensors)
        errors = (
            {}
            if self.options.no_check
            else agreement.result_errors(layer, tensors, evidence, folder)
        )
        return replace(result, errors=errors)

    def _with_ours_from_python(self, result: Result, layer: Layer, tensors: Operands) -> Result:
        from .ours import make_formula

        rounded = {name: tensor.to(DTYPES[result.dtype]) for name, tensor in tensors.items()}
        operands = {name: tensor for name, tensor in rounded.items() if name != "grad_output"}
        formula = make_formula(layer, self.options.fused)
        make = partial(peers.as_in_training, formula, operands, rounded["grad_output"])
        times, calls = self._time(make, from_graph=False), make()
        if not self.options.deformops:
            node = peers.backward_node(calls.forward(), rounded["grad_output"], layer)
            host_ms = [host_time_ms(calls.forward, self.device)]
            with torch.no_grad():
                times = replace(times, host_ms=[*host_ms, host_time_ms(node, self.device)])
        names = ["output", *(f"grad_{name}" for name in operands if name != "references")]
        found = dict(zip(names, [calls.forward().detach(), *calls.backward()], strict=True))
        if (
            self.options.fused
        ):  # It jumps at whole pixels, and f32 may put a location on either side.
            del found["grad_offset"]
        errors = {} if self.options.no_check else agreement.whole_errors(layer, rounded, found)
        return replace(result, ours=times, copy_shares=[], errors=errors)
