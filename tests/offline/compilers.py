"""Each GPU maker's offline compiler, and how to read register use from its messages."""

import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROCM_PREFIX = Path(os.environ.get("ROCM_PATH", "/opt/cldeform-runtimes/rocm"))
NVIDIA_BUILTINS = "/usr/lib/clc/nvptx64--nvidiacl.bc"


class CompileError(Exception):
    """Carries the compiler's messages."""


@dataclass(frozen=True)
class Usage:
    """What one kernel needs. Only spills are known for every maker."""

    spills: bool
    details: str


Compiler = Callable[[str, Path, list[str]], dict[str, Usage]]


def run(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise SystemExit(f"{command[0]} is missing; .ci/install provides it") from error
    if done.returncode != 0:
        raise CompileError(done.stdout + done.stderr)
    return done.stdout + done.stderr


def sections(messages: str, heading: str) -> dict[str, str]:
    """Splits messages at a heading whose one group is a kernel's name."""
    parts = re.split(heading, messages)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise CompileError(f"the compiler's report lacks {pattern!r}:\n{text}")
    return int(found[1])


def compile_nvidia(gpu: str, source: Path, options: list[str]) -> dict[str, Usage]:
    """Clang stands in for the driver's front end, so register counts are estimates."""
    ptx = source.with_suffix(".ptx")
    gpu = gpu.replace("sm_90", "sm_90a")  # Only that has wgmma, and large static local memory.
    limits = [option for option in options if option.startswith("-cl-nv-maxrregcount")]
    run(
        *("clang-15", "-x", "cl", "-O3", "-S", "-target", "nvptx64-nvidia-nvcl", "-march=sm_75"),
        *("-include", Path(__file__).with_name("nvidia_prelude.cl").as_posix()),
        *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", NVIDIA_BUILTINS),
        *(option for option in options if option not in limits),
        *(source, "-o", ptx),
    )
    # Inline PTX may be newer than anything that this clang knows.
    text = re.sub(r"(?m)^\.version .*", ".version 8.1", ptx.read_text())
    ptx.write_text(re.sub(r"(?m)^\.target sm_\d+", f".target {gpu}", text))
    messages = run(
        *("ptxas", f"-arch={gpu}", "-v", ptx, "-o", source.with_suffix(".cubin")),
        *(limit.removeprefix("-cl-nv") for limit in limits),
    )
    usage = {}
    for kernel, report in sections(messages, r"Compiling entry function '(\w+)'").items():
        registers = number(r"Used (\d+) registers", report)
        spilled = number(r"(\d+) bytes spill stores", report)
        stack = number(r"(\d+) bytes stack frame", report)
        local = number(r"(\d+) bytes smem", report + " 0 bytes smem")
        details = f"{registers} registers, {local} B local, {stack} B stack, {spilled} B spilled"
        usage[kernel] = Usage(spilled + stack > 0, details)
    return usage


def compile_amd(gpu: str, source: Path, options: list[str]) -> dict[str, Usage]:
    """Links too, since only that finds functions that AMD's device library lacks."""
    messages = run(
        *("clang-19", "-x", "cl", "-O3", "-target", "amdgcn-amd-amdhsa", f"-mcpu={gpu}"),
        f"--rocm-device-lib-path={ROCM_PREFIX}/lib/amdgcn/bitcode",
        "-Rpass-analysis=kernel-resource-usage",
        *options,
        *(source, "-o", source.with_suffix(".hsaco")),
    )
    usage = {}
    for kernel, report in sections(messages, r"Function Name: (\w+)").items():
        registers = number(r" VGPRs: (\d+)", report)
        scratch = number(r"ScratchSize \[bytes/lane\]: (\d+)", report)
        usage[kernel] = Usage(scratch > 0, f"{registers} registers, {scratch} B of scratch")
    return usage


def compile_intel(gpu: str, source: Path, options: list[str]) -> dict[str, Usage]:
    """ocloc names only the kernels that spill, in warnings."""
    messages = run(
        *("ocloc", "compile", "-file", source, "-device", gpu, "-out_dir", source.parent),
        *("-options", " ".join(option for option in options if option != "-w")),
    )
    spills = re.findall(r"kernel (\w+) +compiled (.*spilled.*)", messages)
    if "spilled" in messages and not spills:
        raise CompileError(f"a spill warning of unknown form:\n{messages}")
    return {kernel: Usage(True, details) for kernel, details in spills}


# imitate.c describes the same GPUs.
COMPILERS: dict[str, Compiler] = {
    "sm_90": compile_nvidia,
    "sm_86": compile_nvidia,
    "sm_75": compile_nvidia,
    "gfx90a": compile_amd,
    "gfx1100": compile_amd,
    "acm-g10": compile_intel,
    "tgllp": compile_intel,
}
