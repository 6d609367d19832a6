#!/usr/bin/env python3
"""Compiles the kernels for GPUs that this machine lacks. Fails on an error or on a new spill.

The programs are those that the library itself asks for when it plans real layers on an imitation
of each GPU. Sources, PTX and binaries stay in BUILD/offline/GPU/. spills.txt lists the kernels
that are known to spill registers; --update rewrites its lines for the GPUs named.

Example: tests/offline/compile.py sm_90 --match 'conv-dense f16 nhwc default' --verbose
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from compilers import COMPILERS, CompileError, Usage

ROOT = Path(__file__).resolve().parents[2]
KNOWN_SPILLS = Path(__file__).with_name("spills.txt")


@dataclass
class Program:
    source: Path
    file: str
    options: list[str]
    first_call: str
    kernels: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.file} [{self.first_call}] {' '.join(self.options)}"

    def use(self, kernel: str) -> str:
        """What most users run is told apart by type. Named paths and tuning count as one."""
        _, dtype, _, path = self.first_call.split()[:4]
        return f"{self.file} {kernel} {f'default {dtype}' if path == 'default' else 'other'}"

    def features(self) -> set[tuple[str, str]]:
        uses = [self.use(kernel) for kernel in self.kernels]
        return {(self.file, feature) for feature in self.options + uses}


def collect(build: Path, gpu: str) -> list[Program]:
    folder = build / "offline" / gpu
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    listing = subprocess.check_output([build / "tests/offline/imitate", gpu, folder], text=True)
    programs: dict[str, Program] = {}
    for line in listing.splitlines():
        number, kernel, options, call = line.split("\t")
        if number not in programs:
            source = folder / f"{number}.cl"
            file = source.read_text().split('"')[1]  # From the opening #line directive.
            programs[number] = Program(source, file, options.split(), call)
        programs[number].kernels.append(kernel)
    return list(programs.values())


def covering_subset(programs: list[Program]) -> list[Program]:
    """A few programs that between them hold each kernel, and each value of each file's macros."""
    missing = {feature for program in programs for feature in program.features()}
    chosen = []
    while missing:
        chosen.append(max(programs, key=lambda program: len(program.features() & missing)))
        missing -= chosen[-1].features()
    return chosen


def compile_all(gpu: str, programs: list[Program], arguments: argparse.Namespace) -> int:
    """Returns the number of programs that failed, and of spills that are not on the list."""

    def attempt(program: Program) -> dict[str, Usage] | CompileError:
        try:
            return COMPILERS[gpu](gpu, program.source, program.options)
        except CompileError as error:
            return error

    known = set(KNOWN_SPILLS.read_text().splitlines())
    spills: set[str] = set()
    failures = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for program, result in zip(programs, pool.map(attempt, programs), strict=True):
            if isinstance(result, CompileError):
                failures += 1
                print(f"{gpu} ERROR {program}\n  {program.source}\n{result}", flush=True)
                continue
            used = {name: usage for name, usage in result.items() if name in program.kernels}
            for name, usage in used.items():
                line = f"{gpu} {program.use(name)}"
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
        programs = [p for p in collect(arguments.build, gpu) if re.search(arguments.match, str(p))]
        if not programs:
            parser.error(f"no program for {gpu} matches {arguments.match!r}")
        if not arguments.all:
            programs = covering_subset(programs)
        if arguments.list:
            print(*(f"{gpu} {program}" for program in programs), sep="\n")
        else:
            failures += compile_all(gpu, programs, arguments)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
