"""A comparison's figures, and the file that stores them."""

import json
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .bench import CompareError

VERSION = 1


@dataclass(frozen=True)
class Times:
    forward_ms: float
    backward_ms: float
    temporary_bytes: int | None = None
    host_ms: list[float] | None = None  # Forward and backward.


@dataclass(frozen=True)
class Result:
    name: str
    set: str
    dtype: str
    layout: str
    offsets: str
    mode: str  # A forced path and any launch flags, or "".
    device: str
    paths: str
    ours: Times
    copy_shares: list[float]  # Forward and backward. Empty for calls from Python.
    peer_name: str
    peer: Times
    compiled: Times | None  # The peer under torch.compile.
    ordinary: Times | None  # An ordinary convolution.
    errors: dict[str, float]  # Empty if they were not checked.
    tolerance: float
    narrow_sums: Times | None = None  # The peer where it adds in 16 bits.

    @property
    def configuration(self) -> str:
        offsets = "" if self.offsets == "normal" else f"{self.offsets} offsets"
        return ", ".join(filter(None, (self.dtype, self.layout, offsets, self.mode)))

    @property
    def mismatches(self) -> list[str]:
        return [name for name, error in self.errors.items() if error > self.tolerance]

    def speedups(self, other: Times) -> tuple[float, float]:
        return other.forward_ms / self.ours.forward_ms, other.backward_ms / self.ours.backward_ms


@dataclass(frozen=True)
class ModelResult:
    """A step's time and peak memory, without cldeform and with it."""

    name: str
    stock_ms: float
    patched_ms: float
    stock_bytes: int | None
    patched_bytes: int | None


@dataclass(frozen=True)
class Comparison:
    peer_device: str
    software: str
    results: list[Result]
    models: list[ModelResult] = field(default_factory=list)

    def by_configuration(self) -> dict[str, list[Result]]:
        groups: dict[str, list[Result]] = {}
        for result in self.results:
            groups.setdefault(result.configuration, []).append(result)
        return groups


def replace_file(path: Path, text: str) -> None:
    temporary = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        temporary.write_text(text, encoding="utf-8")
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def save(comparison: Comparison, path: Path) -> None:
    stored: dict[str, Any] = {"version": VERSION, **asdict(comparison)}
    for row in stored["results"]:  # JSON has no infinity.
        row["errors"] = {name: min(e, sys.float_info.max) for name, e in row["errors"].items()}
    replace_file(path, json.dumps(stored, indent=1) + "\n")


def load(path: Path) -> Comparison:
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        if stored["version"] != VERSION:
            raise CompareError(f"{path} has version {stored['version']}; this reads {VERSION}")
        results = []
        for row in stored["results"]:
            times = {
                key: row.get(key) and Times(**row[key])
                for key in ("ours", "peer", "compiled", "ordinary", "narrow_sums")
            }
            results.append(Result(**{**row, **times}))
        models = [ModelResult(**row) for row in stored.get("models", [])]
        return Comparison(stored["peer_device"], stored["software"], results, models)
    except (ValueError, KeyError, TypeError) as error:
        raise CompareError(f"{path} was not written by --save ({error!r})") from error
