"""Each GPU maker's offline compiler, and how to read register use from its messages."""

import ctypes
import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
RUNTIMES = Path("/opt/cldeform-runtimes")
ROCM_PREFIX = Path(os.environ.get("ROCM_PATH", RUNTIMES / "rocm"))
IGC_PREFIX = RUNTIMES / "igc"
NVIDIA_BUILTINS = "/usr/lib/clc/nvptx64--nvidiacl.bc"


class CompileError(Exception):
    """Carries the compiler's messages."""


@dataclass(frozen=True)
class Usage:
    """What one kernel needs."""

    spills: bool
    details: str
    assembly: str = ""  # The machine code, for AMD and Intel.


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
        *("-include", HERE / "nvidia_prelude.cl"),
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
    """AMD's driver builds on a precompiled header, which hides the target's macros."""
    hidden = [gpu, "GFX9", "GFX11", "GFX12", "AMDGCN_WAVEFRONT_SIZE", "amdgcn_processor"]
    output = source.with_suffix(".s")
    messages = run(
        *("clang-19", "-x", "cl", "-O3", "-S", "-target", "amdgcn-amd-amdhsa", f"-mcpu={gpu}"),
        f"--rocm-device-lib-path={ROCM_PREFIX}/lib/amdgcn/bitcode",
        "-Rpass-analysis=kernel-resource-usage",
        *(f"-U__{macro}__" for macro in hidden),
        *options,
        *(source, "-o", output),
    )
    assembly = output.read_text()
    functions = sections(assembly, r"(?m)^(\w+): +; @\w+$")
    missing = set(re.findall(r"(\w+)@(?:gotpc)?rel32", assembly))
    missing -= set(re.findall(r"(?m)^(\w+):", assembly))
    if missing:
        raise CompileError(f"AMD's device library lacks {', '.join(sorted(missing))}")
    usage = {}
    for kernel, report in sections(messages, r"Function Name: (\w+)").items():
        registers = number(r" VGPRs: (\d+)", report) + number(r"AGPRs: (\d+)", report + "AGPRs: 0")
        scratch = number(r"ScratchSize \[bytes/lane\]: (\d+)", report)
        waves = number(r"Occupancy \[waves/SIMD\]: (\d+)", report + "Occupancy [waves/SIMD]: 0")
        local = number(r"LDS Size \[bytes/block\]: (\d+)", report + "LDS Size [bytes/block]: 0")
        details = f"{registers} registers, {waves} waves, {local} B local, {scratch} B of scratch"
        usage[kernel] = Usage(scratch > 0, details, functions[kernel])
    return usage


@dataclass(frozen=True)
class IntelGpu:
    front_end: str  # A GPU that ocloc knows, with the same features of the language.
    identity: tuple[int, int, int, int, int]  # The numbers that igc.cpp takes.
    instruction_set: int  # An iga_gen_t.
    narrowest: int  # The SIMD width to which today's drivers fall back before they spill.
    driver_options: str = ""


STATELESS = "-cl-intel-greater-than-4GB-buffer-required"
INTEL_GPUS = {
    "dg2": IntelGpu("acm-g10", (1270, 0xC07, 0x56A0, 8, 0x030DC008), 0x01000002, 8),
    "xe2": IntelGpu("pvc", (1274, 0xC09, 0xE20B, 0, 0x05004004), 0x02000000, 16, STATELESS),
}


def build_igc(folder: Path) -> None:
    """Makes the program that compile_intel expects two levels above a source."""
    include, lib = IGC_PREFIX / "include/igc", IGC_PREFIX / "lib"
    run(
        *("g++", HERE / "igc.cpp", "-o", folder / "igc", f"-L{lib}", "-ligc"),
        *(f"-I{include / part}" for part in ("", "cif", "ocl_igc_shared/executable_format")),
        f"-Wl,--disable-new-dtags,-rpath,{lib}",
    )


def disassemble_intel(gpu: str, code: bytes) -> str:
    iga = ctypes.CDLL(str(IGC_PREFIX / "lib/libiga64.so.1"))
    # Both structs start with their size.
    target = (ctypes.c_uint64 * 2)(16, INTEL_GPUS[gpu].instruction_set)
    style = (ctypes.c_uint32 * 6)(24)
    context, text = ctypes.c_void_p(), ctypes.c_char_p()
    if iga.iga_context_create(target, ctypes.byref(context)) or iga.iga_context_disassemble(
        context, style, code, len(code), None, None, ctypes.byref(text)
    ):
        raise CompileError("the machine code could not be disassembled")
    assembly = (text.value or b"").decode()
    iga.iga_context_release(context)
    return assembly


def section_of(binary: Path, name: str) -> bytes:
    part = binary.with_suffix(name)
    run("objcopy", "-I", "elf64-little", f"--dump-section={name}={part}", binary, os.devnull)
    return part.read_bytes()


def compile_intel(gpu: str, source: Path, options: list[str]) -> dict[str, Usage]:
    """Debian's ocloc is the front end, and a newer IGC than its own makes the machine code."""
    target = INTEL_GPUS[gpu]
    whole, binary = source.with_suffix(".whole"), source.with_suffix(".bin")
    whole.write_text((HERE / "intel_prelude.cl").read_text() + source.read_text())
    # For Ponte Vecchio, which has no images, ocloc cannot read its own header as OpenCL C 3.0.
    front_end = INTEL_GPUS["dg2"].front_end if "-cl-std=CL3.0" in options else target.front_end
    run(
        *("ocloc", "compile", "-file", whole, "-device", front_end, "-spv_only"),
        *("-out_dir", source.parent, "-output", source.stem, "-output_no_suffix"),
        *("-options", " ".join(option for option in options if option != "-w")),
    )
    run(
        *("env", f"IGC_ForceOCLSIMDWidth={target.narrowest}", source.parents[1] / "igc"),
        *(source.with_suffix(".spv"), binary),
        *map(str, target.identity),
        target.driver_options,
    )
    kernels = section_of(binary, ".ze_info").decode().split("kernels_misc_info:")[0]
    usage = {}
    for kernel, report in sections(kernels, r"(?m)^  - name: +(\w+)").items():
        width = number(r"simd_size: +(\d+)", report)
        registers = number(r"grf_count: +(\d+)", report)
        local = number(r"slm_size: +(\d+)", report + "slm_size: 0")
        spilled = number(r"spill_size: +(\d+)", report + "spill_size: 0")
        details = f"SIMD{width} in {registers} registers, {local} B local, {spilled} B spilled"
        assembly = disassemble_intel(gpu, section_of(binary, f".text.{kernel}"))
        usage[kernel] = Usage(spilled > 0, details, assembly)
    return usage


# imitate.c describes the same GPUs.
COMPILERS: dict[str, Compiler] = {
    **dict.fromkeys(["sm_90", "sm_86", "sm_75"], compile_nvidia),
    **dict.fromkeys(["gfx1100", "gfx1201", "gfx90a", "gfx942"], compile_amd),
    **dict.fromkeys(INTEL_GPUS, compile_intel),
}
