"""Draws the speed-ups of a comparison's first configuration as SVG."""

import io
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .report import mean_speedups
from .results import Comparison, replace_file

PANELS = (("Forward", "#2a6fb0"), ("Backward", "#c8611e"))


def _draw(comparison: Comparison) -> Figure:
    configuration, results = next(iter(comparison.by_configuration().items()))
    figure = Figure(figsize=(8.5, 1.3 + 0.24 * len(results)), layout="constrained")
    peer = results[0].peer_name
    figure.suptitle(f"Speed-up over {peer} on {results[0].device} ({configuration})", weight="bold")
    for direction, (title, colour) in enumerate(PANELS):
        axes = figure.add_subplot(1, len(PANELS), direction + 1)
        speedups = [result.speedups(result.peer)[direction] for result in results]
        bars = axes.barh(range(len(results)), speedups, color=colour)
        axes.bar_label(bars, fmt="%.1f\N{MULTIPLICATION SIGN}", padding=3, fontsize=9)
        axes.axvline(1, color="black", linewidth=0.8, linestyle="--")
        mean = mean_speedups(results)[direction]
        covers = f"geometric mean of {len(results)}"
        axes.set_title(f"{title}: {mean:.1f}\N{MULTIPLICATION SIGN} ({covers})", size=11)
        axes.set_yticks(range(len(results)), [result.name for result in results])
        axes.set_xticks([1], [peer])
        axes.set_xlim(0, 1.15 * max(*speedups, 1))
        axes.set_ylim(len(results) - 0.4, -0.6)
        axes.tick_params(left=False, labelleft=direction == 0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def draw_chart(comparison: Comparison, path: Path) -> None:
    svg = io.StringIO()
    # With fixed ids and no date, the same figures give the same file. A name with $ stays text.
    style = {"svg.fonttype": "none", "svg.hashsalt": "cldeform", "text.parse_math": False}
    with matplotlib.rc_context(style):  # type: ignore[arg-type]
        _draw(comparison).savefig(svg, format="svg", metadata={"Date": None})
    replace_file(path, svg.getvalue())
