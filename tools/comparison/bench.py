"""Runs `cldeform bench`, and gives its JSON types."""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]


class CompareError(Exception):
    """A failure with a message for the user."""


@dataclass(frozen=True)
class Layer:
    """A row of a layer file. Fields that its operator lacks keep these defaults."""

    operator: str
    name: str
    set: str
    n: int
    c: int = 0
    k: int = 0
    size: list[int] = field(default_factory=list)
    kernel: list[int] = field(default_factory=list)
    stride: list[int] = field(default_factory=list)
    padding: list[int] = field(default_factory=list)
    dilation: list[int] = field(default_factory=list)
    groups: int = 1
    offset_groups: int = 1
    mask: int = 0
    bias: int = 0
    ceil: int = 0
    version: int = 0
    offset_scale: float = 1.0
    remove_center: int = 0
    queries: int = 0
    heads: int = 0
    head_width: int = 0
    points: int = 0
    softmax: int = 0
    references: int = 0
    levels: list[list[int]] = field(default_factory=list)


def find_command(given: str | None) -> str:
    """The given path, $CLDEFORM_CLI, this checkout's build, or the installed command."""
    chosen = given or os.environ.get("CLDEFORM_CLI")
    for candidate in [chosen] if chosen else [REPOSITORY / "build/tools/cli/cldeform", "cldeform"]:
        if found := shutil.which(str(candidate)):
            return found
    raise CompareError(
        f"{chosen or 'cldeform'} was not found; run tools/test to build it, or give --cldeform PATH"
    )


def run_bench(command: str, arguments: Sequence[str]) -> tuple[list[dict[str, Any]], bool]:
    """Returns the rows, and whether none is missing. The command reports its own failures."""
    process = subprocess.run(
        [command, "bench", "--json", *arguments], stdout=subprocess.PIPE, check=False
    )
    try:
        rows: list[dict[str, Any]] = json.loads(process.stdout)
    except json.JSONDecodeError:
        rows = []
    if not rows:
        raise CompareError(f"cldeform bench failed with exit status {process.returncode}")
    return rows, process.returncode == 0
