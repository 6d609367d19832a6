"""The formulas in PyTorch's own operators compute what the library does."""

import math

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import cldeform.torch as ct
from cldeform.torch import _formulas
from support import SAME, SKEWED, attention_problem, conv_problem, dcn_problem, packed, results

F64 = torch.float64


def per_level(problem):
    points = {
        name: problem[name].flatten(3, 4) for name in ("sampling_locations", "attention_weights")
    }
    return problem | points | {"level_points": [3, 5]}


def on_lists(problem):
    return problem | {
        "spatial_shapes": problem["spatial_shapes"].tolist(),
        "level_start_index": None,
    }


SKEWED_DCN = dict(kernel_w=5, stride_h=2, pad_w=3, dilation_w=2, offset_scale=1.5, remove_center=1)
PROBLEMS = {
    "conv1d": (ct.deform_conv1d, lambda: conv_problem(F64, size=(9,), kernel=(3,), padding=(1,))),
    "conv2d": (ct.deform_conv2d, lambda: conv_problem(F64, groups=2, offset_groups=3, **SKEWED)),
    "conv2d_v1": (ct.deform_conv2d, lambda: conv_problem(F64, **SAME) | dict(mask=None, bias=None)),
    "conv3d": (ct.deform_conv3d, lambda: conv_problem(F64, size=(4, 5, 7), kernel=(2, 3, 2))),
    "dcnv3": (ct.dcnv3, lambda: dcn_problem(F64, **SKEWED_DCN)),
    "dcnv4": (ct.dcnv4, lambda: packed(dcn_problem(F64))),
    "attention": (ct.ms_deform_attn, lambda: attention_problem(F64, levels=((4, 8), (2, 4)))),
    "attention_lists": (ct.ms_deform_attn, lambda: on_lists(per_level(attention_problem(F64)))),
}


class Calls(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "cldeform":
            self.name, self.args = op._overloadpacket.__name__, args
        return op(*args, **kwargs or {})


def as_formula(function):
    """The formula of the operator that `function` calls, with the function's arguments."""

    def call(**problem):
        with torch.no_grad(), Calls() as seen:
            function(**problem)
        name = "deform_conv" if seen.name.startswith("deform_conv") else seen.name
        return getattr(_formulas, name)(*seen.args)

    return call


def positions(problem):
    return next(
        problem[name] for name in ("offset", "offset_mask", "sampling_locations") if name in problem
    )


def assert_agree(function, problem):
    torch.testing.assert_close(
        results(as_formula(function), problem), results(function, problem),
        rtol=1e-10, atol=1e-10, equal_nan=True,
    )  # fmt: skip


@pytest.mark.parametrize("name", PROBLEMS)
def test_outputs_and_gradients(name):
    function, draw = PROBLEMS[name]
    assert_agree(function, draw())


@pytest.mark.parametrize("zero_slope", [False, True])
@pytest.mark.parametrize("name", ["conv2d_v1", "dcnv4", "attention"])
def test_whole_positions_and_minus_one(name, zero_slope):
    function, draw = PROBLEMS[name]
    problem, grid = draw(), 16 if name == "attention" else 1
    positions(problem).mul_(grid).round_().div_(grid)
    assert_agree(function, problem | {"zero_slope_at_minus_one": zero_slope})


@pytest.mark.parametrize("name", ["conv2d", "dcnv3", "attention"])
def test_non_finite_positions_and_pixels_reach_the_same_outputs(name):
    function, draw = PROBLEMS[name]
    problem = draw()
    positions(problem).view(-1)[[3, 40, 77, 90]] = torch.tensor(
        [math.inf, -math.inf, 1e30, math.nan]
    ).double()
    next(iter(problem.values())).view(-1)[0] = math.nan
    expected = function(**problem)
    assert 0 < expected.isnan().sum() < expected.numel() / 4
    torch.testing.assert_close(as_formula(function)(**problem), expected, equal_nan=True)


@pytest.mark.parametrize(
    ("function", "draw"),
    [
        (ct.deform_conv2d, conv_problem),
        (ct.dcnv3, dcn_problem),
        (ct.ms_deform_attn, attention_problem),
    ],
)
def test_an_empty_batch(function, draw):
    assert_agree(function, draw(F64, batch=0))
