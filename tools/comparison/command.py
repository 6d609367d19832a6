"""The command line of tools/compare."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from . import results
from .bench import REPOSITORY, CompareError

DESCRIPTION = """\
Runs `cldeform bench` and its peers (torchvision, PyTorch's pooling, or a formulation on
grid_sample) on one device and the same data, checks the results, and prints the speed-ups.
"""
EXAMPLES = """\
examples:
  tools/compare --dtype f32,f16,bf16 --layout nchw,nhwc --also-neutral --save conv.json
  tools/compare --layers tools/layers/pool.csv --dtype f32,f16 --layout nchw,nhwc
  tools/compare --layers tools/layers/dcn.csv --compile
  tools/compare --from-python --set dense --dtype f16,f32
  tools/compare --layers tools/layers/attention.csv --deformops
  tools/compare --models all
  tools/compare --onnxruntime --models resnet50-dcn
  tools/compare --load conv.json --dtype f16 --layout nhwc --chart speed.svg
"""
PASSED_VALUES = {
    "--layers": "FILE",
    "--set": "LIST",
    "--name": "LIST",
    "--layout": "LIST",
    "--offsets": "LIST",
    "--batch-scale": "X",
    "--scratch-limit": "SIZE",
    "--tuning": "FILE",
    "--jobs": "N",
}
PASSED_SWITCHES = ("--deterministic", "--allow-tf32")
NOT_FROM_PYTHON = ("path", "also_neutral", "scratch_limit", "tuning", "deterministic")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tools/compare",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--device", choices=["cpu", "gpu"], help="default: a GPU if PyTorch sees one")
    add("--from-python", action="store_true", help="time both sides' Python functions, in autograd")
    add("--deformops", action="store_true", help="time deformops as the peer, both from a graph")
    add("--fused", action="store_true", help="with either: attention from offsets and logits")
    add("--models", metavar="LIST", help='time whole models under patch() instead; or "all"')
    add("--onnxruntime", action="store_true", help="time it without our operators and with them")
    add("--also-neutral", action="store_true", help="add f32 with --path neutral")
    add("--compile", action="store_true", help="also time grid_sample under torch.compile")
    add("--no-check", action="store_true", help="do not check the results")
    add("--no-cudnn", action="store_true", help="do not time the ordinary convolution")
    add("--save", type=Path, metavar="FILE", help="write the figures as JSON")
    add("--load", type=Path, metavar="FILE", help="read saved figures, and measure nothing")
    add("--chart", type=Path, metavar="FILE", help="draw the first configuration as SVG")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--cldeform", metavar="PATH", help="the command to measure")
    add = parser.add_argument_group("as in `cldeform bench --help`").add_argument
    add("--dtype", metavar="LIST")
    add("--backend", choices=["opencl", "cuda"])
    add("--path", metavar="P")
    add("--time", type=float, metavar="MS")
    for name, placeholder in PASSED_VALUES.items():
        add(name, metavar=placeholder)
    for name in PASSED_SWITCHES:
        add(name, action="store_true")
    parser.set_defaults(layers=str(REPOSITORY / "tools/layers/conv.csv"))
    return parser


def _bench_arguments(options: argparse.Namespace) -> list[str]:
    given = {f"--{name.replace('_', '-')}": value for name, value in vars(options).items()}
    values = [f"{name}={given[name]}" for name in PASSED_VALUES if given[name] is not None]
    return values + [name for name in PASSED_SWITCHES if given[name]]


def _load_selected(options: argparse.Namespace) -> results.Comparison:
    comparison = results.load(options.load)
    kept = comparison.results
    for name in ("set", "name", "dtype", "layout", "offsets"):
        if wanted := getattr(options, name):
            kept = [result for result in kept if getattr(result, name) in wanted.split(",")]
    if not kept and not comparison.models:
        raise CompareError(f"no row of {options.load} matches the options")
    return replace(comparison, results=kept)


def _check(options: argparse.Namespace) -> None:
    if options.fused and not (options.from_python or options.deformops):
        raise CompareError("--fused needs --from-python or --deformops")
    options.from_python |= options.deformops
    if options.onnxruntime and (options.dtype or "f32") != "f32":
        raise CompareError(f"--onnxruntime times f32, but --dtype is {options.dtype}")
    in_process = options.from_python or options.models or options.onnxruntime
    for name in NOT_FROM_PYTHON if in_process else ():
        if getattr(options, name):
            raise CompareError(f"--{name.replace('_', '-')} does not apply to calls from Python")
    for path in filter(None, (options.save, options.chart)):
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise CompareError(f"cannot write {path}: it must be a file in an existing folder")


def _run(options: argparse.Namespace) -> bool:
    from .report import format_comparison

    _check(options)
    # PyTorch and Matplotlib take seconds to import, and each is needed only for its own part.
    if options.load:
        comparison, complete = _load_selected(options), True
    else:
        from .session import run_comparison

        comparison, complete = run_comparison(options, _bench_arguments(options))
    print(format_comparison(comparison, options.markdown))
    if not complete:
        print("Some rows could not be measured, and are missing from the means.")
    if options.save:
        results.save(comparison, options.save)
    if options.chart:
        if comparison.models:
            raise CompareError("--chart draws layers, not whole models")
        from .chart import draw_chart

        draw_chart(comparison, options.chart)
    return complete and not any(result.mismatches for result in comparison.results)


def main() -> int:
    try:
        return 0 if _run(_parser().parse_args()) else 1
    except ModuleNotFoundError as error:
        print(f"compare: {error}; install it with pip", file=sys.stderr)
    except (CompareError, OSError) as error:
        print(f"compare: {error}", file=sys.stderr)
    return 1
