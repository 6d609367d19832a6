#!/usr/bin/env python3
"""Compiles the kernels for GPUs that this machine lacks. Fails on an error, on a new spill, and on
machine code that lacks the instruction that its kernel is for.

The programs are those that the library itself asks for when it plans real layers on an imitation
of each GPU. Sources, assembly and binaries stay in BUILD/offline/GPU/. spills.txt lists the kernels
that are known to spill registers; --update rewrites its lines for the GPUs named.

Example: tests/offline/compile.py sm_90 --match 'conv-128 f16 nhwc default' --verbose
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compilers import COMPILERS, INTEL_GPUS, CompileError, Usage, build_igc
from programs import Program, collect, covering_subset, peers

ROOT = Path(__file__).resolve().parents[2]
KNOWN_SPILLS = Path(__file__).with_name("spills.txt")

# Each GPU's product of f16, its product of bf16, and its atomic add of f32.
WMMA = ("v_wmma_f32_16x16x16_f16", "v_wmma_f32_16x16x16_bf16", "global_atomic_add_f32")
INSTRUCTIONS = {
    "gfx1100": WMMA,
    "gfx1201": WMMA,
    "gfx90a": ("v_mfma_f32_16x16x16f16", "v_mfma_f32_16x16x16bf16_1k", "global_atomic_add_f32"),
    "gfx942": ("v_mfma_f32_16x16x16_f16", "v_mfma_f32_16x16x16_bf16", "global_atomic_add_f32"),
    "dg2": (r"dpas\.8x8 \(8\|.*:hf", r"dpas\.8x8 \(8\|.*:bf", "atomic_fadd"),
    "xe2": (r"dpas\.8x8 \(16\|.*:hf", r"dpas\.8x8 \(16\|.*:bf", "atomic_fadd"),
}


def expected_instruction(program: Program) -> str:
    """A regex that its machine code must match. Compilers drop some without a word."""
    f16, bf16, add = INSTRUCTIONS.get(program.gpu, ("", "", ""))
    if program.macro("ENGINE") and program.macro("TILE_M"):
        return bf16 if " bf16 " in program.first_call else f16
    return add if program.macro("ATOMIC_ADD") else ""


def attempt(program: Program) -> dict[str, Usage] | CompileError:
    try:
        usage = COMPILERS[program.gpu](program.gpu, program.source, program.options)
    except CompileError as error:
        return error
    instruction = expected_instruction(program)
    if not any(re.search(instruction, usage[kernel].assembly) for kernel in program.kernels):
        return CompileError(f"the machine code lacks {instruction}")
    return {kernel: usage[kernel] for kernel in program.kernels}


def compile_all(gpu: str, programs: list[Program], arguments: argparse.Namespace) -> int:
    """Returns the number of programs that failed, and of spills that are not on the list."""
    known = set(KNOWN_SPILLS.read_text().splitlines())
    spills: set[str] = set()
    failures = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for program, result in zip(programs, pool.map(attempt, programs), strict=True):
            if isinstance(result, CompileError):
                failures += 1
                print(f"ERROR {program}\n  {program.source}\n{result}", flush=True)
                continue
            for name, usage in result.items():
                line = program.use(name)
                verdict = "ok"
                if usage.spills:
                    spills.add(line)
                    verdict = "known spill" if line in known else "NEW SPILL"
                if verdict == "NEW SPILL" or arguments.verbose:
                    print(f"{verdict}: {line}\n  {usage.details}\n  {program}", flush=True)
                    print(f"  {program.source}")
    new = len(spills - known)
    print(f"{gpu}: {len(programs)} programs, {failures} errors, {len(spills)} spills, {new} new")
    if arguments.update:
        others = {line for line in known if not line.startswith(f"{gpu} ")}
        KNOWN_SPILLS.write_text("".join(f"{line}\n" for line in sorted(others | spills)))
        return failures
    return failures + new


def choose(gpu: str, arguments: argparse.Namespace) -> list[Program]:
    gpus = [gpu] if arguments.all or arguments.match else peers(gpu)
    programs = [program for g in gpus for program in collect(arguments.build, g)]
    programs = [program for program in programs if re.search(arguments.match, str(program))]
    if not arguments.all:
        programs = [program for program in covering_subset(programs) if program.gpu == gpu]
    return programs


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("gpus", nargs="+", choices=COMPILERS, metavar="GPU", help="%(choices)s")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a Meson build folder")
    parser.add_argument("--match", default="", help="a regex on the lines that --list prints")
    parser.add_argument("--all", action="store_true", help="every match, not a covering subset")
    parser.add_argument("--list", action="store_true", help="name the programs; compile nothing")
    parser.add_argument("--verbose", action="store_true", help="report kernels that do not spill")
    parser.add_argument("--update", action="store_true", help="accept the spills that are found")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    if arguments.update and arguments.match:
        parser.error("--update needs all the programs, so it excludes --match")

    subprocess.run(["ninja", "-C", arguments.build, "tests/offline/imitate"], check=True)
    failures = 0
    for gpu in arguments.gpus:
        programs = choose(gpu, arguments)
        if not programs:
            parser.error(f"no program for {gpu} matches {arguments.match!r}")
        if arguments.list:
            print(*programs, sep="\n")
            continue
        if gpu in INTEL_GPUS:
            build_igc(arguments.build / "offline")
        failures += compile_all(gpu, programs, arguments)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
