"""The functions on NumPy arrays."""

import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import torch
import torchvision

import cldeform
from support import (
    SAME,
    SKEWED,
    as_numpy,
    assert_matches,
    conv_problem,
    output_gradient,
    results,
    with_tensors,
)

OPERANDS = cldeform.DeformConvGradients._fields


def reference(problem):
    return results(torchvision.ops.deform_conv2d, with_tensors(problem, torch.Tensor.double))


def assert_right(arrays, expected, dtype=torch.float32):
    output = cldeform.deform_conv2d(**arrays)
    grad_output = output_gradient(output.shape).numpy().astype(output.dtype)
    gradients = cldeform.deform_conv2d_backward(grad_output, **arrays)
    for name, result in ({"output": output} | gradients._asdict()).items():
        assert_matches(result.astype(np.float64), expected[name], dtype)


def channels_last(array):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 1, -1)), -1, 1)


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    return np.broadcast_to(array, array.shape)


STORAGE = {
    "dense": lambda array: array,
    "fortran": np.asfortranarray,
    "channels-last": lambda array: channels_last(array) if array.ndim > 1 else array,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "sparse": lambda array: np.repeat(array, 5, axis=-1)[..., 1::5],
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "read-only": read_only,
}


@pytest.mark.parametrize("storage", STORAGE)
def test_any_storage_gives_torchvisions_results(storage):
    problem = conv_problem(**SAME)
    arrays = with_tensors(problem, lambda tensor: STORAGE[storage](tensor.numpy()))
    assert_right(arrays, reference(problem))


def test_groups_and_a_skewed_window_in_float64():
    problem = conv_problem(torch.float64, groups=2, offset_groups=3, **SKEWED)
    assert_right(as_numpy(problem), reference(problem), torch.float64)


def test_bfloat16_from_ml_dtypes():
    problem = conv_problem(torch.bfloat16, **SAME)
    arrays = with_tensors(problem, lambda tensor: tensor.float().numpy().astype(ml_dtypes.bfloat16))
    assert_right(arrays, reference(problem), torch.bfloat16)


def test_operands_cut_from_one_array():
    problem = conv_problem(**SAME)
    both = torch.cat([problem["offset"], problem["mask"]], 1).numpy()
    arrays = as_numpy(problem) | {"offset": both[:, :18], "mask": both[:, 18:]}
    assert_right(arrays, reference(problem))


def test_results_are_channels_last_when_the_input_is():
    arrays = as_numpy(conv_problem(**SAME))
    assert cldeform.deform_conv2d(**arrays).flags.c_contiguous
    output = cldeform.deform_conv2d(**arrays | {"input": channels_last(arrays["input"])})
    assert np.moveaxis(output, 1, -1).flags.c_contiguous


@pytest.mark.parametrize("name", OPERANDS)
def test_only_the_gradient_asked_for_is_computed(name):
    problem = conv_problem(**SAME)
    grad_output = output_gradient((2, 4, 7, 9)).numpy()
    gradients = cldeform.deform_conv2d_backward(grad_output, **as_numpy(problem), needs=[name])
    assert [gradient is not None for gradient in gradients] == [other == name for other in OPERANDS]
    assert_matches(getattr(gradients, name), reference(problem)[name])


def test_an_empty_batch_has_zero_parameter_gradients():
    arrays = as_numpy(conv_problem(batch=0, **SAME))
    output = cldeform.deform_conv2d(**arrays)
    gradients = cldeform.deform_conv2d_backward(output, **arrays)
    assert output.shape == (0, 4, 7, 9)
    assert not gradients.weight.any()
    assert not gradients.bias.any()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"stride": 0}, ValueError, "stride must be from 1 .* has 0"),
        ({"dilation": (1, 0)}, ValueError, "dilation must be from 1 .* has 0"),
        ({"stride": 2**32 + 1}, ValueError, "stride .* has 4294967297"),
        ({"stride": 1.5}, ValueError, "stride must be made of integers, but has 1.5"),
        ({"padding": -1}, ValueError, "padding .* has -1"),
        ({"padding": "same"}, ValueError, "padding .* 'same'"),
        ({"padding": (1, 1, 1)}, ValueError, r"padding must have 1 or 2 entries"),
        ({"input": np.zeros((6, 7, 9), np.float32)}, ValueError, r"4 axes \(batch.*\(6, 7, 9\)"),
        ({"input": np.zeros((2, 6, 7, 9), complex)}, ValueError, "input has type complex128"),
        ({"offset": np.zeros((2, 18, 20, 20), np.float32)}, ValueError, "offset.*20, 20"),
        ({"offset": np.zeros((2, 18, 7, 9))}, ValueError, "offset.*64"),
        ({"offset": None}, TypeError, "offset must be .*NoneType"),
        ({"input": torch.zeros(2, 6, 7, 9)}, TypeError, "cldeform.torch takes tensors"),
        ({"path": "scenic"}, cldeform.Error, "scenic"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    with pytest.raises(error, match=message):
        cldeform.deform_conv2d(**as_numpy(conv_problem(**SAME)) | change)


def test_the_gradient_of_an_absent_operand_is_refused():
    arrays = as_numpy(conv_problem(**SAME)) | {"mask": None}
    with pytest.raises(cldeform.ArgumentError, match="needs has 'mask'"):
        cldeform.deform_conv2d_backward(cldeform.deform_conv2d(**arrays), **arrays, needs=["mask"])


def test_an_array_beyond_the_largest_buffer_is_refused(queue, tmp_path):
    limit = queue.device.max_mem_alloc_size
    x = np.memmap(tmp_path / "holes", np.float32, "w+", shape=(limit // 2**22 + 1, 1, 1024, 1024))
    with pytest.raises(cldeform.Error, match=rf"input .*{x.nbytes} bytes.* {limit}"):
        cldeform.max_pool2d(x, 2, 1024)


@pytest.mark.parametrize("index_dtype", [np.int64, np.uint8])
def test_pooling_gives_pytorchs_results(index_dtype):
    x = torch.randn(2, 3, 9, 11, requires_grad=True)
    expected, expected_indices = torch.nn.functional.max_pool2d(x, 3, 2, 1, return_indices=True)
    grad_output = output_gradient(expected.shape)
    expected.backward(grad_output)

    output, indices = cldeform.max_pool2d(
        x.detach().numpy(), 3, 2, 1, return_indices=True, index_dtype=index_dtype
    )
    grad_input = cldeform.max_pool2d_backward(grad_output.numpy(), indices, x.shape, 3, 2, 1)
    assert indices.dtype == index_dtype
    np.testing.assert_array_equal(output, expected.detach())
    np.testing.assert_array_equal(indices, expected_indices)
    np.testing.assert_array_equal(grad_input, x.grad)


def test_an_index_type_too_small_for_the_plane_is_refused():
    x = np.zeros((1, 1, 20, 20), np.float32)
    with pytest.raises(cldeform.ArgumentError, match="400"):
        cldeform.max_pool2d(x, 2, return_indices=True, index_dtype=np.uint8)


def test_threads_get_the_single_threaded_results():
    problems = [as_numpy(conv_problem(size=(5 + n, 9), **SAME)) for n in range(8)] * 4

    def forward(arrays):
        cldeform.trim()
        return cldeform.deform_conv2d(**arrays, deterministic=True)

    with ThreadPoolExecutor(8) as threads:
        for arrays, output in zip(problems, list(threads.map(forward, problems)), strict=True):
            np.testing.assert_array_equal(output, forward(arrays))


def test_functions_and_errors_survive_pickling_and_show_their_arguments():
    assert pickle.loads(pickle.dumps(cldeform.max_pool3d_backward)) is cldeform.max_pool3d_backward
    assert pickle.loads(pickle.dumps(cldeform.ArgumentError("why"))).args == ("why",)
    names = list(inspect.signature(torchvision.ops.deform_conv2d).parameters)
    assert list(inspect.signature(cldeform.deform_conv2d).parameters)[: len(names)] == names
