"""The functions on PyOpenCL arrays."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
import torch
import torchvision

import cldeform
from support import SAME, assert_matches, conv_problem, output_gradient, results, with_tensors

COMPLETE = cl.command_execution_status.COMPLETE


def test_convolution_stays_on_the_arrays_queue(queue):
    problem = conv_problem(**SAME)
    expected = results(torchvision.ops.deform_conv2d, with_tensors(problem, torch.Tensor.double))
    arrays = with_tensors(problem, lambda tensor: cl_array.to_device(queue, tensor.numpy()))
    output = cldeform.deform_conv2d(**arrays)
    grad_output = cl_array.to_device(queue, output_gradient(output.shape).numpy())
    gradients = cldeform.deform_conv2d_backward(grad_output, **arrays)
    for name, result in ({"output": output} | gradients._asdict()).items():
        assert result.queue == queue
        assert_matches(result.get(), expected[name])


def test_pooling_reads_a_slice_where_it_lies(queue):
    host = torch.randn(3, 3, 9, 12)
    x = cl_array.to_device(queue, host.numpy())[1:, :, :, 1:]
    expected = results(lambda x: torch.max_pool2d(x, 3, 2, 1), {"x": host[1:, :, :, 1:]})
    output, indices = cldeform.max_pool2d(x, 3, 2, 1, return_indices=True)
    grad_output = cl_array.to_device(queue, output_gradient(output.shape).numpy())
    grad_input = cldeform.max_pool2d_backward(grad_output, indices, x.shape, 3, 2, 1)
    np.testing.assert_array_equal(output.get(), expected["output"])
    np.testing.assert_array_equal(grad_input.get(), expected["x"])


def test_a_call_returns_at_once_and_runs_after_its_operands_events(queue):
    values = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    x = cl_array.to_device(queue, np.zeros_like(values))
    gate, other_queue = cl.UserEvent(queue.context), cl.CommandQueue(queue.context)
    x.add_event(cl.enqueue_copy(other_queue, x.data, values, wait_for=[gate], is_blocking=False))
    other_queue.flush()
    try:
        output = cldeform.max_pool2d(x, 2)
        (done,) = output.events
        assert done.command_execution_status != COMPLETE
        assert x.events[-1] == done
    finally:
        gate.set_status(COMPLETE)
    assert output.get(other_queue).ravel().tolist() == [5, 7, 13, 15]


def test_results_come_from_the_inputs_allocator_and_nothing_else_does(queue):
    sizes = []

    def allocator(size):
        sizes.append(size)
        return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)

    x = cl_array.to_device(queue, np.ones((1, 1, 4, 4), np.float32), allocator=allocator)
    assert cldeform.max_pool2d(x, 2).get().sum() == 4
    assert sizes == [64, 16]


def test_an_empty_batch(queue):
    x = cl_array.empty(queue, (0, 3, 4, 4), np.float32)
    assert cldeform.max_pool2d(x, 2).get().shape == (0, 3, 2, 2)


def test_arrays_that_cannot_work_together_are_refused(queue):
    x = cl_array.to_device(queue, np.ones((1, 1, 2, 2), np.float32))
    indices = np.zeros(x.shape, np.int64)
    foreign = cl_array.to_device(cl.CommandQueue(cl.Context([queue.device])), indices)
    with pytest.raises(TypeError, match="indices must be of the same kind as grad_output"):
        cldeform.max_pool2d_backward(x, indices, (1, 1, 4, 4), 2)
    with pytest.raises(ValueError, match="indices belongs to another OpenCL context"):
        cldeform.max_pool2d_backward(x, foreign, (1, 1, 4, 4), 2)
    with pytest.raises(ValueError, match="input has no queue"):
        cldeform.max_pool2d(x.with_queue(None), 2)
