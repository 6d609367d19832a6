"""One run: the library's benchmark, then its peers on the same device and the same data."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import torch
import torchvision
from tqdm import tqdm

from .bench import REPOSITORY, CompareError, find_command, run_bench
from .measure import DTYPES, PeerBench
from .results import Comparison, Result


def _choose_device(wanted: str | None) -> torch.device:
    wanted = wanted or os.environ.get("CLDEFORM_DEVICE")
    if wanted not in ("cpu", "gpu", "", None):
        raise CompareError(f"CLDEFORM_DEVICE is {wanted}; give --device cpu or --device gpu")
    if wanted == "gpu" and not torch.cuda.is_available():
        raise CompareError("PyTorch sees no GPU; install a build with GPU support")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def _default_sets(command: str, layers: str, on_gpu: bool) -> list[str]:
    """The set named cpu holds the rows that are sized for a CPU."""
    sets = {layer["set"] for layer in run_bench(command, ["--layers", layers, "--list"])[0]}
    if "cpu" not in sets or len(sets) == 1:
        return []
    return ["--set", ",".join(sorted(sets - {"cpu"})) if on_gpu else "cpu"]


def _use_package(command: str, device: torch.device) -> None:
    """The checkout's, if the command is in one of its build folders, or else the installed one."""
    library = Path(command).resolve().parent / "../../src/libcldeform.so"
    if library.exists():
        sys.path.insert(0, str(REPOSITORY / "python"))
        os.environ["CLDEFORM_LIBRARY"] = str(library)
    os.environ["CLDEFORM_DEVICE"] = "gpu" if device.type == "cuda" else "cpu"


def _describe(device: torch.device) -> tuple[str, str]:
    on_gpu = device.type == "cuda"
    where = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads"
    return where, f"PyTorch {torch.__version__} and torchvision {torchvision.__version__}"


def run_models(options: argparse.Namespace) -> Comparison:
    device = _choose_device(options.device)
    _use_package(find_command(options.cldeform), device)
    from .whole_models import compare_models

    models = compare_models(options.models, device, options.time or 1000)
    return Comparison(*_describe(device), [], models)


def run_comparison(options: argparse.Namespace, arguments: list[str]) -> tuple[Comparison, bool]:
    """arguments go to every benchmark. Also returns whether every row could be measured."""
    dtypes = options.dtype or "f32"
    if unknown := set(dtypes.split(",")) - set(DTYPES):
        raise CompareError(f"--dtype has {min(unknown)}, but the choices are {', '.join(DTYPES)}")
    command, device = find_command(options.cldeform), _choose_device(options.device)
    from_python = options.from_python or options.deformops
    if from_python:
        _use_package(command, device)
    on_gpu = device.type == "cuda"
    if on_gpu:
        torch.cuda.set_stream(torch.cuda.Stream())  # A graph cannot capture the default stream.
    elif options.deformops or options.backend == "cuda":
        raise CompareError("--deformops and --backend cuda need an NVIDIA GPU")
    budget_ms = options.time or (20 if on_gpu else 300)
    # For calls from Python, the benchmark supplies only the operands and the paths' names.
    on_cuda = on_gpu and (from_python or options.backend == "cuda")
    where = ["--backend=cuda"] if on_cuda else ["--device", "gpu" if on_gpu else "cpu"]
    arguments = [*arguments, *where, "--time", str(1 if from_python else budget_ms)]
    if not options.set and not options.name:
        arguments += _default_sets(command, options.layers, on_gpu)
    peers = PeerBench(
        device,
        budget_ms,
        check=not options.no_check,
        with_compiled=options.compile,
        with_ordinary=not options.no_cudnn,
        allow_tf32=options.allow_tf32,
        from_python=from_python,
        with_deformops=options.deformops,
    )

    flags = ["deterministic"] * options.deterministic + ["tf32"] * options.allow_tf32
    flags += ["from a graph"] if options.deformops else ["from Python"] * options.from_python
    runs = [(dtypes, options.path)] + [("f32", "neutral")] * options.also_neutral
    results: list[Result] = []
    complete = True
    for dtype, path in runs:
        with tempfile.TemporaryDirectory(prefix="cldeform-compare-") as folder:
            own = ["--dtype", dtype, "--evidence", folder, *(["--path", path] if path else [])]
            rows, all_ran = run_bench(command, arguments + own)
            complete &= all_ran
            mode = ", ".join(filter(None, [path, *flags]))
            for row in tqdm(rows, "Peers", leave=False, disable=None):
                try:
                    results.append(peers.compare(row, Path(folder), mode))
                except (CompareError, RuntimeError) as error:
                    print(f"compare: leaving out {row['name']}: {error}", file=sys.stderr)
                    complete = False
    if not results:
        raise CompareError("no row could be compared")
    return Comparison(*_describe(device), results), complete
