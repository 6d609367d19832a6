"""One run: the library's benchmark, then its peers on the same device and the same data."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import torch
import torchvision
from tqdm import tqdm

from .bench import REPOSITORY, CompareError, Layer, find_command, run_bench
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


def run_comparison(options: argparse.Namespace, arguments: list[str]) -> tuple[Comparison, bool]:
    """arguments go to every benchmark. Also returns whether every row could be measured."""
    command, device = find_command(options.cldeform), _choose_device(options.device)
    on_gpu = device.type == "cuda"
    where = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads"
    software = f"PyTorch {torch.__version__} and torchvision {torchvision.__version__}"
    _use_package(command, device)
    if options.onnxruntime:
        from .onnx_runtime import compare_sessions

        if not options.set and not options.name:
            arguments = [*arguments, *_default_sets(command, options.layers, on_gpu)]
        layers = [Layer(**row) for row in run_bench(command, [*arguments, "--list"])[0]]
        return compare_sessions(layers, options.models, options.time or 1000), True
    if options.models:
        from .whole_models import compare_models

        models = compare_models(options.models, device, options.time or 1000)
        return Comparison(where, software, [], models), True
    results, complete = _compare_layers(command, device, options, arguments)
    return Comparison(where, software, results), complete


def _compare_layers(
    command: str, device: torch.device, options: argparse.Namespace, arguments: list[str]
) -> tuple[list[Result], bool]:
    dtypes, on_gpu = options.dtype or "f32", device.type == "cuda"
    if unknown := set(dtypes.split(",")) - set(DTYPES):
        raise CompareError(f"--dtype has {min(unknown)}, but the choices are {', '.join(DTYPES)}")
    if not on_gpu and (options.deformops or options.backend == "cuda"):
        raise CompareError("--deformops and --backend cuda need an NVIDIA GPU")
    options.time = options.time or (20 if on_gpu else 300)
    # For calls from Python, the benchmark supplies only the operands and the paths' names.
    on_cuda = on_gpu and (options.from_python or options.backend == "cuda")
    where = "--backend=cuda" if on_cuda else f"--device={'gpu' if on_gpu else 'cpu'}"
    arguments = [*arguments, where, f"--time={1 if options.from_python else options.time}"]
    if not options.set and not options.name:
        arguments += _default_sets(command, options.layers, on_gpu)
    peers = PeerBench(device, options)

    flags = ["deterministic"] * options.deterministic + ["tf32"] * options.allow_tf32
    flags += ["fused"] * options.fused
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
    return results, complete
