"""A comparison as text: a table for each configuration, then geometric means."""

import re
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from tabulate import tabulate

from .results import Comparison, ModelResult, Result, Times

MIB = 1 << 20

Cells = dict[str, str]


def _table(rows: Sequence[Cells], markdown: bool) -> str:
    if not markdown:
        return str(tabulate(rows, "keys", "plain", disable_numparse=True))
    escaped = [{k: re.sub(r"([\\|*_`$<\[])", r"\\\1", v) for k, v in row.items()} for row in rows]
    return "\n" + str(tabulate(escaped, "keys", "github", disable_numparse=True))


def _milliseconds(times: Times) -> str:
    return f"{times.forward_ms:.3f} /{times.backward_ms:7.3f}"


def _ratios(values: Iterable[float]) -> str:
    return " /".join(f"{value:5.2f}x" for value in values)


def _row(result: Result) -> Cells:
    cells = {
        "layer": result.name,
        "path": result.paths,
        "ours ms": _milliseconds(result.ours),
        f"{result.peer_name} ms": _milliseconds(result.peer),
        "speed-up": _ratios(result.speedups(result.peer)),
    }
    if result.compiled:
        cells["compiled ms"] = _milliseconds(result.compiled)
        cells["over compiled"] = _ratios(result.speedups(result.compiled))
    if result.narrow_sums:
        cells["with 16-bit sums ms"] = _milliseconds(result.narrow_sums)
    if result.ordinary:
        cells["ordinary conv ms"] = _milliseconds(result.ordinary)
    if result.copy_shares:
        cells["of copy"] = " /".join(f"{share:4.0%}" for share in result.copy_shares)
    if result.ours.host_ms:
        cells["our host us"] = " /".join(f"{1e3 * ms:4.0f}" for ms in result.ours.host_ms)
    for name, times in (("our MiB", result.ours), ("peer MiB", result.peer)):
        if times.temporary_bytes is not None:
            cells[name] = f"{times.temporary_bytes / MIB:.0f}"
    if result.errors:
        cells["error"] = f"{max(result.errors.values()):.1e}{' WRONG' if result.mismatches else ''}"
    return cells


def _model_row(model: ModelResult) -> Cells:
    cells = {
        "model": model.name,
        "stock ms": f"{model.stock_ms:.2f}",
        "with cldeform ms": f"{model.patched_ms:.2f}",
        "speed-up": _ratios([model.stock_ms / model.patched_ms]),
    }
    if model.stock_bytes and model.patched_bytes:
        cells["stock MiB"] = f"{model.stock_bytes / MIB:.0f}"
        cells["with cldeform MiB"] = f"{model.patched_bytes / MIB:.0f}"
    return cells


def mean_speedups(results: Sequence[Result]) -> list[float]:
    """Forward and backward, against the peer."""
    return _means([result.speedups(result.peer) for result in results])


def _means(pairs: Sequence[tuple[float, float]]) -> list[float]:
    return [geometric_mean(direction) for direction in zip(*pairs, strict=True)]


def _summary(configuration: str, label: str, results: Sequence[Result]) -> Cells:
    speedups = [result.speedups(result.peer) for result in results]
    cells = {
        "configuration": configuration,
        "rows": f"{label} ({len(results)})",
        "speed-up": _ratios(_means(speedups)),
        "worst row": _ratios(map(min, zip(*speedups, strict=True))),
    }
    if compiled := [result.speedups(result.compiled) for result in results if result.compiled]:
        cells["over compiled"] = _ratios(_means(compiled))
    if narrow := [result.speedups(result.narrow_sums) for result in results if result.narrow_sums]:
        cells["over 16-bit sums"] = _ratios(_means(narrow))
    # One row with no scratch would make the mean zero, so each side counts at least 1 MiB.
    if memory := [
        max(result.ours.temporary_bytes or 0, MIB) / max(result.peer.temporary_bytes, MIB)
        for result in results
        if result.peer.temporary_bytes is not None
    ]:
        cells["memory, ours / peer"] = f"{geometric_mean(memory):.3f}"
    return cells


def format_comparison(comparison: Comparison, markdown: bool = False) -> str:
    if comparison.models:
        table = _table([_model_row(model) for model in comparison.models], markdown)
        return f"{comparison.software} on {comparison.peer_device}\n{table}"
    parts = [
        f"cldeform on {comparison.results[0].device}\n"
        f"{comparison.software} on {comparison.peer_device}\n"
        "Pairs are forward / backward. A speed-up is the peer's time over ours."
    ]
    summaries = []
    configurations = comparison.by_configuration()
    for configuration, results in configurations.items():
        parts.append(f"{configuration}\n{_table([_row(result) for result in results], markdown)}")
        summaries.append(_summary(configuration, "all", results))
        if len(sets := dict.fromkeys(result.set for result in results)) > 1:
            summaries += [_summary("", s, [r for r in results if r.set == s]) for s in sets]
    if len(configurations) > 1:
        summaries.append(_summary("every configuration", "all", comparison.results))
    parts.append(f"Geometric means\n{_table(summaries, markdown)}")
    parts.append(_verdict(comparison.results))
    return "\n\n".join(parts)


def _verdict(results: Sequence[Result]) -> str:
    if wrong := [
        f"MISMATCH: {result.name} ({result.configuration}): {name} is off by "
        f"{result.errors[name]:.1e}, above {result.tolerance:.1e}"
        for result in results
        for name in result.mismatches
    ]:
        return "\n".join(wrong)
    if all(result.errors for result in results):
        return "All results agree with the peer's in float64."
    return "The results were not checked."
