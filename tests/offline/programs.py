"""The programs that the library asks for on each GPU, and which of them a run compiles."""

import functools
import shutil
import subprocess
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path

from compilers import COMPILERS, compile_amd, compile_nvidia

TILE_MACROS = ("ENGINE", "TILE_M", "TILE_N", "THREADS")
SHAPE_OPTIONS = ("-DENGINE=", "-DLANES_", "-DTILE_", "-DTHREADS=", "-DWARP_", "-DLOCAL_BYTES=")


@dataclass
class Program:
    gpu: str
    source: Path
    file: str
    options: list[str]
    first_call: str
    kernels: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.gpu} {self.file} [{self.first_call}] {' '.join(self.options)}"

    def macro(self, name: str) -> int:
        """0 if it is not defined."""
        values = (o.split("=")[1] for o in self.options if o.startswith(f"-D{name}="))
        return int(next(values, 0))

    @property
    def role(self) -> str:
        """What most users run, and what they run once `tune` has turned an engine on, are told
        apart by type. Named paths and other tuning count as one."""
        _, dtype, _, path = self.first_call.split()[:4]
        return f"{path} {dtype}" if path in ("default", "engine") else "other"

    def use(self, kernel: str) -> str:
        """A line of spills.txt."""
        return f"{self.gpu} {self.file} {kernel} {self.role}"

    def features(self) -> set[Hashable]:
        """What compiling it shows. A feature that names no GPU counts for all of the maker's."""
        compiler, usual = COMPILERS[self.gpu], self.role != "other"
        shown: set[Hashable] = {(self.file, part) for part in self.options + self.kernels}
        if usual or compiler is compile_nvidia or self.macro("ATOMIC_ADD"):
            shown |= {self.use(kernel) for kernel in self.kernels}
        if usual and compiler is not compile_nvidia:
            shown.add((self.gpu, self.file, *map(self.macro, TILE_MACROS)))
        if usual and compiler is compile_amd:  # Intel's compiler takes too long for this.
            shown.add((self.file, *(o for o in self.options if not o.startswith(SHAPE_OPTIONS))))
        return shown


@functools.cache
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
            programs[number] = Program(gpu, source, file, options.split(), call)
        programs[number].kernels.append(kernel)
    return list(programs.values())


def covering_subset(programs: list[Program]) -> list[Program]:
    """A few programs that between them have every feature."""
    left = [(program, program.features()) for program in programs]
    chosen = []
    while left:
        program, shown = max(left, key=lambda item: len(item[1]))
        chosen.append(program)
        left = [(other, features - shown) for other, features in left if not features <= shown]
    return chosen


def peers(gpu: str) -> list[str]:
    """The GPUs that share the work with this one, itself included."""
    compiler = COMPILERS[gpu]
    return (
        [gpu] if compiler is compile_nvidia else [g for g in COMPILERS if COMPILERS[g] is compiler]
    )
