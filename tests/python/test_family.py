"""1-D and 3-D convolution, DCNv3, DCNv4 and attention, against formulations on grid_sample."""

import functools
import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import cldeform
import cldeform.torch as ct
from support import (
    as_numpy,
    assert_matches,
    assert_same_results,
    attention_problem,
    autocast,
    conv_problem,
    dcn_problem,
    fused_problem,
    on_each_device,
    output_gradient,
    packed,
    results,
    with_tensors,
)

TYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


def sample(images, positions):
    """(B, C, in...) at (B, P, axes) pixel positions, slowest axis first, gives (B, C, P)."""
    if images.dim() == 3:
        return sample(images[:, :, None], F.pad(positions, (1, 0)))
    grid = (2 * positions + 1) / torch.tensor(images.shape[2:]) - 1
    grid = grid.flip(-1).view(len(grid), *(1,) * (images.dim() - 3), *grid.shape[1:])
    return F.grid_sample(images, grid, align_corners=False).flatten(2)


def lattice(shape):
    return torch.tensor(list(itertools.product(*map(range, shape))), dtype=torch.float64)


def sampled_conv(input, offset, weight, bias, mask, stride=1, padding=0, dilation=1):
    (batch, channels), out, kernel = input.shape[:2], offset.shape[2:], weight.shape[2:]
    taps, groups = math.prod(kernel), channels // weight.shape[1]
    stride, padding, dilation = map(torch.tensor, (stride, padding, dilation))
    regular = lattice(kernel)[:, None] * dilation + lattice(out) * stride - padding
    moved = regular + offset.reshape(-1, taps, len(kernel), math.prod(out)).transpose(2, 3)
    columns = sample(input.reshape(len(moved), -1, *input.shape[2:]), moved.flatten(1, 2))
    columns = (columns * mask.reshape(len(moved), 1, -1)).view(batch, groups, -1, math.prod(out))
    output = (weight.view(groups, len(weight) // groups, -1) @ columns).flatten(1, 2)
    return (output + bias[:, None]).unflatten(2, out)


def sampled_dcn(input, offset, mask, group, offset_scale, remove_center, **window):
    kernel, stride, pad, dilation = (
        torch.tensor([window[f"{name}_h"], window[f"{name}_w"]])
        for name in ("kernel", "stride", "pad", "dilation")
    )
    batch, out = len(input), offset.shape[1:3]
    points = lattice(kernel.flip(0)).flip(1)
    if remove_center:
        points = points[torch.arange(len(points)) != len(points) // 2]
    centre = dilation * (kernel - 1) // 2
    shifts = offset.view(batch, -1, group, len(points), 2).transpose(1, 2).flip(-1)
    anchors = lattice(out)[:, None] * stride - pad + centre
    moved = anchors + offset_scale * (points * dilation - centre + shifts)
    images = input.movedim(3, 1).unflatten(1, (group, -1)).flatten(0, 1)
    values = sample(images, moved.reshape(len(images), -1, 2))
    values = values.view(batch, group, -1, *out, len(points))
    weights = mask.unflatten(3, (group, -1))
    return torch.einsum("ngdyxp,nyxgp->nyxgd", values, weights).flatten(3)


def sampled_attention(
    value, spatial_shapes, level_start_index, sampling_locations, attention_weights
):
    batch, queries, heads, _, points = attention_weights.shape
    output = 0
    for level, (shape, start) in enumerate(zip(spatial_shapes, level_start_index, strict=True)):
        images = value[:, start : start + shape.prod()].permute(0, 2, 3, 1).flatten(0, 1)
        moved = sampling_locations[:, :, :, level].transpose(1, 2).flip(-1) * shape - 0.5
        values = sample(images.unflatten(2, shape.tolist()), moved.reshape(len(images), -1, 2))
        values = values.view(batch, heads, -1, queries, points)
        output += torch.einsum("nmdqp,nqmp->nqmd", values, attention_weights[:, :, :, level])
    return output.flatten(2)


def off_the_grid(problem, name="offset"):
    """At whole pixels the slope is one-sided, and grid_sample's rounding picks either side."""
    problem[name] = ((problem[name].clamp(-3.9, 3.9) * 16).floor() + 0.5) / 16
    return problem


CONVOLUTIONS = {
    "1d": (1, torch.float32, dict(size=(11,), kernel=(3,), padding=(1,))),
    "1d-grouped": (
        1,
        torch.float64,
        dict(size=(14,), kernel=(4,), stride=(2,), dilation=(3,), groups=2, offset_groups=3),
    ),
    "3d": (3, torch.float32, dict(size=(4, 5, 7), kernel=(2, 3, 2))),
    "3d-grouped": (
        3,
        torch.float64,
        dict(size=(4, 5, 6), kernel=(3, 1, 2), stride=(1, 2, 1), padding=(2, 0, 1))
        | dict(dilation=(2, 1, 3), groups=2, offset_groups=3),
    ),
}


@pytest.mark.parametrize("case", CONVOLUTIONS)
@on_each_device
def test_convolution(case):
    axes, dtype, settings = CONVOLUTIONS[case]
    problem = conv_problem(dtype, **settings)
    actual = assert_same_results(getattr(ct, f"deform_conv{axes}d"), sampled_conv, problem)

    output = getattr(cldeform, f"deform_conv{axes}d")(**as_numpy(problem))
    backward = getattr(cldeform, f"deform_conv{axes}d_backward")
    gradients = backward(output_gradient(output.shape).to(dtype).numpy(), **as_numpy(problem))
    for name, result in ({"output": output} | gradients._asdict()).items():
        assert_matches(result, actual[name])


@pytest.mark.parametrize(("axes", "kernel", "padding"), [(1, 3, 1), (3, (2, 3, 2), 0)])
def test_modules_with_zero_offsets_are_ordinary_convolutions(axes, kernel, padding):
    torch.manual_seed(5)
    ordinary = getattr(torch.nn, f"Conv{axes}d")(6, 4, kernel, padding=padding)
    torch.manual_seed(5)
    ours = getattr(ct, f"DeformConv{axes}d")(6, 4, kernel, padding=padding)
    x = torch.randn(2, 6, *(5,) * axes)
    expected = ordinary(x)
    offset = torch.zeros(2, axes * math.prod(ours.kernel_size), *expected.shape[2:])
    assert repr(ours) == f"Deform{ordinary}"
    assert_matches(ours(x, offset), expected)


def test_the_functions_name_fixes_the_rank():
    problem = conv_problem(size=(4, 5, 7), kernel=(2, 3, 2))
    with pytest.raises(RuntimeError, match=r"input must have 4 axes.*\(2, 6, 4, 5, 7\)"):
        ct.deform_conv2d(**problem)


@pytest.mark.parametrize("dtype", TYPES)
@on_each_device
def test_dcnv3(dtype):
    assert_same_results(ct.dcnv3, sampled_dcn, off_the_grid(dcn_problem(dtype)))


DCN_SETTINGS = {
    "plain": (torch.float32, {}),
    "no-centre": (
        torch.float64,
        dict(remove_center=1, offset_scale=2.0, group=3, group_channels=5),
    ),
    "skewed": (
        torch.float64,
        dict(kernel_w=2, stride_h=2, pad_w=2, dilation_w=3, offset_scale=0.5),
    ),
}


@pytest.mark.parametrize("case", DCN_SETTINGS)
@on_each_device
def test_dcnv3_and_dcnv4_with_upstreams_positional_arguments(case):
    dtype, settings = DCN_SETTINGS[case]
    problem = dcn_problem(dtype, **settings)
    v3 = assert_same_results(lambda **given: ct.dcnv3(*given.values()), sampled_dcn, problem)
    v4 = results(lambda **given: ct.dcnv4(*given.values()), packed(problem))
    expected = packed(problem | {"offset": v3["offset"], "mask": v3["mask"]})["offset_mask"]
    assert expected.isnan().any() or case == "no-centre"
    assert_matches(v4["output"], v3["output"])
    assert_matches(v4["input"], v3["input"])
    assert_matches(v4["offset_mask"], expected.nan_to_num())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"group_channels": 5}, r"\(2, 6, 7, 8\) with group 2 and group_channels 5"),
        ({"offset_scale": 0.0}, "offset_scale must not be 0"),
        ({"stride_w": 0}, "stride"),
        ({"kernel_h": 5}, r"expected \(2, 4, 7, "),
        ({"remove_center": True}, r"expected \(2, 6, 7, (16|32)\)"),
    ],
)
def test_bad_dcn_arguments_are_named(change, message):
    with pytest.raises(RuntimeError, match=message):
        ct.dcnv3(**dcn_problem() | change)


@pytest.mark.parametrize("dtype", TYPES)
@on_each_device
def test_attention(dtype):
    problem = off_the_grid(attention_problem(dtype), "sampling_locations")
    assert_same_results(ct.ms_deform_attn, sampled_attention, problem)


@on_each_device
def test_attention_with_an_odd_width_and_thin_levels():
    problem = attention_problem(torch.float64, width=5, levels=((9, 2), (1, 6), (1, 1)))
    assert_same_results(ct.ms_deform_attn, sampled_attention, problem)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spatial_shapes": torch.tensor([[6, 7], [3, 5]])}, "57.*54|54.*57"),
        ({"spatial_shapes": torch.tensor([6, 7, 3, 4])}, r"spatial_shapes must .* shape \(4,\)"),
        ({"spatial_shapes": torch.ones(2, 2)}, "spatial_shapes must be integers"),
        ({"level_start_index": torch.tensor([0, 41])}, "41"),
        ({"level_start_index": torch.tensor([0])}, r"level_start_index must .* shape \(1,\)"),
        ({"spatial_shapes": [6, 7, 3, 4]}, r"a \(height, width\) pair for each level, but has 6"),
        ({"spatial_shapes": [(6, 7), (3, 4)], "level_start_index": [0, 41]}, "41"),
        ({"spatial_shapes": [(6, 7), (3, 4)], "level_start_index": [0]}, r"2 levels, but is \[0\]"),
        (
            {"spatial_shapes": [(6, 7), (3, 4.0)], "level_start_index": None},
            r"integers, but has 4\.0",
        ),
        ({"level_points": [4]}, r"level_points must have 2 entries"),
    ],
)
def test_bad_levels_are_named(change, message):
    with pytest.raises(RuntimeError, match=message):
        ct.ms_deform_attn(**attention_problem() | change)


def unfused_attention(sampling_offsets, attention_logits, reference_points, **rest):
    references = reference_points[:, :, None, :, None]
    if references.shape[-1] == 4:
        scale = references[..., 2:] / (2 * attention_logits.shape[-1])
    else:
        scale = 1 / rest["spatial_shapes"].flip(1)[:, None].double()
    weights = attention_logits.flatten(3).softmax(3).view_as(attention_logits)
    locations = references[..., :2] + sampling_offsets * scale
    return sampled_attention(sampling_locations=locations, attention_weights=weights, **rest)


@pytest.mark.parametrize(("dtype", "boxes"), [(torch.float32, False), (torch.float16, True)])
def test_fused_attention(dtype, boxes, device):
    fused = autocast(device, torch.float16)(ct.fused_ms_deform_attn)
    assert_same_results(fused, unfused_attention, fused_problem(dtype, boxes=boxes))


LEVEL_FORMS = {
    "list": torch.Tensor.tolist,
    "tuple": lambda tensor: tuple(tensor.tolist()),
    "numpy": lambda tensor: tensor.cpu().numpy(),
    "rows": list,
    "cpu": torch.Tensor.cpu,
    "int32": torch.Tensor.int,
}


@pytest.mark.parametrize("form", LEVEL_FORMS)
@on_each_device
def test_levels_in_any_form_give_the_same_results(form):
    problem = attention_problem()
    expected = results(ct.ms_deform_attn, problem)
    shapes, starts = (
        {n: LEVEL_FORMS[form](problem[n])} for n in ("spatial_shapes", "level_start_index")
    )
    for change in shapes, starts, shapes | starts, shapes | {"level_start_index": None}:
        torch.testing.assert_close(results(ct.ms_deform_attn, problem | change), expected)


def with_level_points(problem, counts):
    """The first points of each level; and the same problem with the others weighted by zero."""
    kept = torch.arange(4) < torch.tensor(counts)[:, None]
    kept = kept.to(problem["value"].device)
    names = "sampling_locations", "attention_weights"
    uneven = {name: problem[name][:, :, :, kept] for name in names} | {"level_points": counts}
    return (
        problem | uneven,
        problem | {"attention_weights": problem["attention_weights"] * kept},
        kept,
    )


@on_each_device
def test_levels_may_differ_in_their_points():
    uneven, padded, kept = with_level_points(attention_problem(), [1, 3])
    actual, expected = results(ct.ms_deform_attn, uneven), results(ct.ms_deform_attn, padded)
    for name, result in actual.items():
        assert_matches(
            result, expected[name] if name in ("output", "value") else expected[name][:, :, :, kept]
        )


def at_minus_one(name):
    """A problem whose first sample has a coordinate of exactly -1, and its operand."""
    if name == "ms_deform_attn":
        problem = attention_problem(levels=((8, 8), (4, 4)))
        problem["sampling_locations"].view(-1)[:2] = torch.tensor([-1 / 16, 0.4])
        return problem, "sampling_locations"
    if name == "fused_ms_deform_attn":
        problem = fused_problem(levels=((8, 8), (4, 4)))
        problem["reference_points"].view(-1)[:2] = torch.tensor([1 / 16, 0.4])
        problem["sampling_offsets"].view(-1)[0] = -1
        return problem, "sampling_offsets"
    problem = conv_problem(padding=(1, 1)) if name == "deform_conv2d" else dcn_problem()
    first, second = (0,) * 4, (0, 1, 0, 0) if name == "deform_conv2d" else (0, 0, 0, 1)
    problem["offset"][first], problem["offset"][second] = 0, 1.5
    return (packed(problem), "offset_mask") if name == "dcnv4" else (problem, "offset")


PUBLIC = ["deform_conv2d", "dcnv3", "dcnv4", "ms_deform_attn", "fused_ms_deform_attn"]


@pytest.mark.parametrize("name", PUBLIC)
@on_each_device
def test_the_flag_zeroes_the_slope_at_minus_one_and_nothing_else(name):
    problem, moving = at_minus_one(name)
    usual = results(getattr(ct, name), problem)
    flagged = results(getattr(ct, name), problem | {"zero_slope_at_minus_one": True})
    assert usual[moving].view(-1)[0] != 0
    assert flagged[moving].view(-1)[0] == 0
    usual[moving].view(-1)[0] = 0
    for found in usual, flagged:  # Its gradient is a sum of slopes.
        found.pop("reference_points", None)
    torch.testing.assert_close(flagged, usual)


@pytest.mark.parametrize("name", PUBLIC)
@on_each_device
def test_backward_functions_give_what_autograd_gives(name):
    problem = at_minus_one(name)[0] | {"zero_slope_at_minus_one": True}
    expected = results(getattr(ct, name), problem)
    output = expected.pop("output")
    backward = functools.partial(
        getattr(ct, f"{name}_backward"), output_gradient(output.shape).to(output)
    )
    torch.testing.assert_close(backward(**problem)._asdict(), expected)
    last = list(expected)[-1]
    only = {
        key: value
        for key, value in backward(**problem, needs=[last])._asdict().items()
        if value is not None
    }
    torch.testing.assert_close(only, {last: expected[last]})


def array_arguments(problem):
    """The arguments for the function of the same name on arrays."""
    arguments = as_numpy(problem)
    if "kernel_h" in problem:
        names = dict(kernel="kernel_size", stride="stride", pad="padding", dilation="dilation")
        for old, new in names.items():
            arguments[new] = arguments.pop(f"{old}_h"), arguments.pop(f"{old}_w")
        arguments["groups"] = arguments.pop("group")
        del arguments["group_channels"], arguments["im2col_step"]
    return arguments


ARRAY_PROBLEMS = {
    "dcnv3": lambda: dcn_problem(torch.float64, **DCN_SETTINGS["skewed"][1]),
    "dcnv4": lambda: packed(dcn_problem(torch.float64, **DCN_SETTINGS["no-centre"][1])),
    "ms_deform_attn": lambda: with_level_points(attention_problem(), [1, 3])[0],
}


@pytest.mark.parametrize("name", PUBLIC)
@pytest.mark.parametrize("kind", ["numpy", "pyopencl"])
def test_arrays_give_what_tensors_give(name, kind, request):
    place = np.asarray
    if kind == "pyopencl":
        queue = request.getfixturevalue("queue")
        place = functools.partial(pytest.importorskip("pyopencl.array").to_device, queue)
    flagged = at_minus_one(name)[0] | {"zero_slope_at_minus_one": True}
    for problem in [flagged, *([ARRAY_PROBLEMS[name]()] if name in ARRAY_PROBLEMS else [])]:
        arrays = {
            k: place(v) if isinstance(v, np.ndarray) else v
            for k, v in array_arguments(problem).items()
        }
        output = getattr(cldeform, name)(**arrays)
        grad_output = place(output_gradient(output.shape).numpy().astype(output.dtype))
        actual = getattr(cldeform, f"{name}_backward")(grad_output, **arrays)._asdict() | {
            "output": output
        }
        for key, expected in results(getattr(ct, name), problem).items():
            assert_matches(actual[key].get() if kind == "pyopencl" else actual[key], expected)


SAMPLERS = {
    "dcnv3": (ct.dcnv3, sampled_dcn, dcn_problem),
    "attention": (ct.ms_deform_attn, sampled_attention, attention_problem),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_autocast_keeps_positions_in_float32(name, device):
    function, reference, make = SAMPLERS[name]
    problem = make()
    data = next(iter(problem))
    problem[data] = problem[data].bfloat16()
    actual = assert_same_results(
        torch.autocast(device, torch.bfloat16)(function), reference, problem
    )
    assert actual["output"].dtype == torch.bfloat16


@pytest.mark.parametrize("name", SAMPLERS)
@on_each_device
def test_deterministic_mode_repeats_every_bit(name, deterministic):
    function, _, make = SAMPLERS[name]
    run = functools.partial(results, function, with_tensors(make(batch=8), lambda t: t / 8))
    torch.testing.assert_close([run() for _ in range(5)], [run()] * 5, rtol=0, atol=0)
