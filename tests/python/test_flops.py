"""FlopCounterMode counts our operators as it counts the products that they resemble."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import cldeform.torch as ct
from support import SAME, as_leaves, attention_problem, conv_problem, dcn_problem, packed


def count(function, problem):
    """For the forward, and for the backward."""
    with FlopCounterMode(display=False) as counter:
        output = function(**problem)
        forward = counter.get_total_flops()
        output.sum().backward()
    return forward, counter.get_total_flops() - forward


@pytest.mark.parametrize("frozen", [(), ("weight",), ("input", "offset", "mask")])
def test_convolution_counts_as_an_ordinary_one(frozen):
    problem = as_leaves(conv_problem(**SAME))
    for name in frozen:
        problem[name].requires_grad_(False)
    ordinary = {name: problem[name] for name in ("input", "weight", "bias", "padding")}
    assert count(ct.deform_conv2d, problem) == count(torch.conv2d, ordinary)


def test_dcn_counts_a_weighted_sum_for_each_output():
    problem, flops = dcn_problem(remove_center=1), 2 * (2 * 6 * 7 * 8) * 8
    assert count(ct.dcnv3, as_leaves(problem)) == (flops, 2 * flops)
    assert count(ct.dcnv4, as_leaves(packed(problem))) == (flops, 2 * flops)


@pytest.mark.parametrize(
    "levels", [{}, dict(spatial_shapes=[(6, 7), (3, 4)], level_start_index=None)]
)
def test_attention_counts_a_weighted_sum_for_each_output(levels):
    problem, flops = as_leaves(attention_problem()) | levels, 2 * (2 * 5 * 16) * 8
    assert count(ct.ms_deform_attn, problem) == (flops, 2 * flops)
    problem["value"].requires_grad_(False)
    assert count(ct.ms_deform_attn, problem) == (flops, flops)


def test_fused_attention_counts_as_the_plain_one():
    problem = as_leaves(attention_problem())
    value, shapes, starts, offsets, logits = problem.values()
    arguments = value, shapes, starts, offsets, logits, torch.rand(2, 5, 2, 2)
    fused = count(lambda: ct.fused_ms_deform_attn(*arguments), {})
    assert fused == count(ct.ms_deform_attn, problem)
