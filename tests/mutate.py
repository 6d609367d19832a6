#!/usr/bin/env python3
"""Breaks kernels one at a time in a copy of the tree, and sees that the tests catch each.

Usage: tests/mutate.py [FILE...], where FILE is a kernel below. It takes several minutes, so CI
leaves it out. Run it after a large change to the tests.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Mutation(NamedTuple):
    """One plausible slip, and the suite that should notice it."""

    file: str
    fault: str
    right: str
    wrong: str
    suite: str = "quick-cases"


MUTATIONS = [
    Mutation(
        "sampling/sample.cl",
        "a corner one past the edge counts as inside",
        "FAR(corner, a) < (uint)s->size[a]",
        "FAR(corner, a) <= (uint)s->size[a]",
    ),
    Mutation(
        "sampling/slopes.cl",
        "a NaN offset gives a finite gradient",
        " + zero_or_nan(s->fraction[a]);",
        ";",
    ),
    Mutation(
        "sampling/gather.cl",
        "a list of thousands skips its first block",
        "for (; block < end_block; block++)",
        "for (block++; block < end_block; block++)",
    ),
    Mutation(
        "sampling/index.cl",
        "long lists are not sorted",
        "if (rank == SHORT_LIST)",
        "if (rank == UINT_MAX)",
    ),
    Mutation(
        "prims/scan.cl",
        "a long prefix sum drops a count per span",
        "first, min(first + span, count), shared)",
        "first + 1, min(first + span, count), shared)",
    ),
    Mutation(
        "deform_conv/tiled/output.cl",
        "a ragged tile writes one channel too many",
        "if (vector * VEC + i < outputs)",
        "if (vector * VEC + i <= outputs)",
    ),
    Mutation(
        "deform_conv/tiled/weight_gradient.cl",
        "a later chunk overwrites the earlier sums",
        "add || run > t.first_k_block",
        "run > t.first_k_block",
    ),
    Mutation(
        "common/epilogue.cl",
        "the bias's stride is ignored",
        "channel * e.bias_stride",
        "channel",
    ),
    Mutation(
        "deform_conv/cpu/block.cl",
        "weights are read as aligned 16-float vectors, which crashes only with AVX-512",
        " __attribute__((aligned(VEC * sizeof(real))))",
        "",
        "kernels",
    ),
    Mutation(
        "deform_conv/tiled/tile_order.cl",
        "each launch of a long weight gradient starts at the first row",
        "tiles->first_k_block",
        "0",
        "kernels",
    ),
    Mutation(
        "deform_conv/finish_slabs.cl",
        "every weight group gets the first one's gradient",
        "group * p.lines + output",
        "output",
        "kernels",
    ),
    Mutation(
        "deform_conv/tiled/fused_scatter.cl",
        "every corner gets the first one's weight",
        "weight[k] * values[q]",
        "weight[0] * values[q]",
        "tensor-cases sm90",
    ),
    Mutation(
        "matmul/pipeline.cl",
        "the next k-block is produced into the tile that is being multiplied",
        "(~k_block & 1)",
        "(k_block & 1)",
        "tensor-cases sm90",
    ),
    Mutation(
        "engines/mma.cl",
        "split f32 loses its low part",
        "as_float4(words) - as_float4(high);",
        "0;",
        "tensor-cases sm90",
    ),
    Mutation(
        "max_pool/elements.cl",
        "the last of equal values wins",
        "(later > best) |",
        "(later >= best) |",
    ),
]


def first_failure(build: Path, suite: str) -> str | None:
    """Builds and runs a suite until a test fails, and returns that test's line."""
    subprocess.run(["ninja", "-C", build, "tests/suite"], check=True, stdout=subprocess.DEVNULL)
    environment = {**os.environ, "CK_VERBOSITY": "silent", "CK_TAP_LOG_FILE_NAME": "-"}
    command = [str(build / "tests/suite"), *suite.split()]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as run:
        for line in run.stdout or ():
            if line.startswith("not ok"):
                run.kill()
                return line.strip()
    return f"killed by signal {-run.returncode}" if run.returncode < 0 else None


def is_caught(tree: Path, mutation: Mutation) -> bool:
    """Tries one mutation, and undoes it."""
    path = tree / "cl" / mutation.file
    source = path.read_text()
    if source.count(mutation.right) != 1:
        sys.exit(f"{mutation.file} should contain this once: {mutation.right}")
    path.write_text(source.replace(mutation.right, mutation.wrong))
    failure = first_failure(tree / "build", mutation.suite)
    path.write_text(source)
    print(f"{mutation.file}: {mutation.fault}\n    {failure or 'NOT CAUGHT'}", flush=True)
    return failure is not None


def main() -> int:
    """Returns 0 if the suites pass unbroken and catch every mutation."""
    chosen = [m for m in MUTATIONS if m.file in sys.argv[1:] or len(sys.argv) == 1]
    if not chosen:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder) / "cldeform"
        shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".*", "build", "build-*"))
        setup = ["meson", "setup", "build", "-Dtests=enabled", "-Dtools=false", "-Doptimization=1"]
        subprocess.run(setup, cwd=tree, check=True, stdout=subprocess.DEVNULL)
        for suite in sorted({mutation.suite for mutation in chosen}):
            if failure := first_failure(tree / "build", suite):
                sys.exit(f"{suite} fails with nothing broken: {failure}")
        caught = sum(is_caught(tree, mutation) for mutation in chosen)
    print(f"{caught} of {len(chosen)} caught")
    return int(caught < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
