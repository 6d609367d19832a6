"""tools/compare, on layers so small that only its logic shows."""

import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from comparison import agreement, report, results
from comparison.bench import REPOSITORY, Layer
from comparison.formulas import arrange

# A later header starts a table for another operator.
LAYERS = """\
name,set,n,c,k,d,h,w,kernel,stride,padding,groups,offset_groups,mask,bias
plane,conv,2,8,8,,48,50,3,1,1,1,2,1,1
line,conv,2,4,4,,,30,3,2,1,4,1,0,0
name,set,n,c,h,w,kernel,stride,padding,ceil
pool,pool,2,3,6,8,3,2,1,1
name,set,version,n,c,h,w,kernel,padding,groups,offset_scale,remove_center
v3,dcn,3,2,8,6,7,3x5,1,2,0.5,0
v4,dcn,4,2,8,6,7,3,1,2,2,1
name,set,n,queries,heads,head_width,points,levels
attention,attention,2,26,2,8,3,4x5+2x3
"""


def test_every_operator_agrees_and_the_figures_can_be_reloaded(compare, tmp_path):
    (tmp_path / "layers.csv").write_text(LAYERS)
    options = ("--layers=layers.csv", "--layout=nhwc", "--offsets=normal,zero", "--time=1")
    text = compare(*options, "--save=saved.json").stdout
    assert "All results agree" in text
    saved = results.load(tmp_path / "saved.json").results
    assert {r.name: (r.peer_name, len(r.errors)) for r in saved} == {
        "plane": ("torchvision", 6),
        "line": ("grid_sample", 4),
        "pool": ("PyTorch", 3),
        "v3": ("grid_sample", 4),
        "v4": ("grid_sample", 3),
        "attention": ("grid_sample", 4),
    }
    assert compare("--load=saved.json", "--chart=chart.svg").stdout == text
    assert "attention" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


def test_every_operator_agrees_from_python(compare, tmp_path):
    (tmp_path / "layers.csv").write_text(LAYERS)
    options = ("--layers=layers.csv", "--layout=nhwc", "--time=1", "--no-cudnn")
    assert "All results agree" in compare("--from-python", *options, "--save=saved.json").stdout
    saved = results.load(tmp_path / "saved.json").results
    assert [len(result.errors) for result in saved] == [6, 4, 2, 4, 3, 4]
    assert all(len(result.ours.host_ms) == 2 for result in saved)
    assert {result.configuration for result in saved} >= {"f32, nhwc, from Python"}
    assert (
        "All results agree"
        in compare("--from-python", "--fused", "--name=attention", *options).stdout
    )


def test_a_whole_model_is_timed_and_reloaded(compare, tmp_path):
    text = compare("--models=resnet50-dcn", "--device=cpu", "--time=1", "--save=saved.json").stdout
    (model,) = results.load(tmp_path / "saved.json").models
    assert f"{model.stock_ms / model.patched_ms:.2f}x" in text
    assert compare("--load=saved.json").stdout == text


def test_options_that_python_would_ignore_are_refused(compare):
    assert "--path does not apply" in compare.failure("--from-python", "--path=neutral")


@pytest.mark.parametrize(
    "path", sorted((REPOSITORY / "docs/data").glob("*.json")), ids=lambda p: p.name
)
def test_the_published_figures_load_and_agree_with_their_peers(path):
    comparison = results.load(path)
    assert "speed-up" in report.format_comparison(comparison)
    assert not any(result.mismatches for result in comparison.results)


def test_a_wrong_result_is_noticed(cli):
    (cli.folder / "layers.csv").write_text(LAYERS)
    options = ("--layers=layers.csv", "--name=plane", "--layout=nhwc", "--evidence=.", "--json")
    (row,) = json.loads(cli("bench", *options, "--time=1").stdout)
    for name, damage in (("grad_mask", 1.0001), ("output", math.nan)):
        path = cli.folder / row["evidence"][name]["file"]
        np.save(path, np.load(path) * damage)
    operands = agreement.load_operands(row["evidence"], cli.folder, torch.device("cpu"))
    errors = agreement.result_errors(Layer(**row["layer"]), operands, row["evidence"], cli.folder)
    wrong = {name for name, error in errors.items() if error > agreement.TOLERANCES["f32"]}
    assert wrong == {"grad_mask", "output"}


@pytest.mark.parametrize(
    ("side", "layout", "strides"),
    [(3, "nchw", (36, 9, 3, 1)), (3, "nhwc", (36, 1, 12, 4)), (1, "nhwc", (4, 1, 1, 1))],
)
def test_peers_get_plain_strides(side, layout, strides):
    weight = torch.arange(8.0 * side * side).reshape(2, side, side, 4).permute(0, 3, 1, 2)
    arranged = arrange(weight, torch.float32, layout)
    assert arranged.stride() == strides
    assert torch.equal(arranged, weight)


def result(name, peer, error=0.0):
    return results.Result(
        *(name, name, "f16", "nhwc", "normal", "", "device", "path"),
        ours=results.Times(1, 2, 4 << 20),
        copy_shares=[0.5, 0.5],
        peer_name="peer",
        peer=peer,
        compiled=None,
        ordinary=None,
        errors={"output": error},
        tolerance=1e-3,
    )


def test_means_are_geometric():
    rows = [result("a", results.Times(2, 2, 16 << 20)), result("b", results.Times(8, 18, 64 << 20))]
    text = report.format_comparison(results.Comparison("device", "software", rows))
    assert "all (2) 4.00x / 3.00x 2.00x / 1.00x 0.125" in " ".join(text.split())


def test_a_name_stays_text(compare, tmp_path):
    rows = [result(name, results.Times(1, 1)) for name in ("block$1_$2", "a|<b>")]
    results.save(results.Comparison("device", "software", rows), tmp_path / "saved.json")
    text = compare("--load=saved.json", "--chart=chart.svg", "--markdown").stdout
    drawn = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {"block$1_$2", "a|<b>"} <= drawn
    assert r"| a\|\<b> " in text


def test_a_mismatch_fails_the_command(compare, tmp_path):
    rows = [result("a", results.Times(1, 1), error=math.inf)]
    results.save(results.Comparison("device", "software", rows), tmp_path / "saved.json")
    assert "MISMATCH: a (f16, nhwc): output" in compare("--load=saved.json", status=1).stdout


@pytest.mark.parametrize("contents", ["[]", "{", '{"version": 2}'])
def test_foreign_figures_are_refused(compare, tmp_path, contents):
    (tmp_path / "saved.json").write_text(contents)
    assert compare.failure("--load=saved.json").startswith("compare: saved.json")
