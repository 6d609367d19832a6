"""The extension's route to a CUDA stream, on the stand-in driver of tests/cuda."""

import os
from pathlib import Path

import pytest

from support import run_python

STAND_IN = Path(os.environ["CLDEFORM_LIBRARY"]).parents[1] / "tests/cuda"

SCRIPT = """
    import ctypes as c, weakref
    import numpy as np
    from cldeform import _context, _library, _operators

    context, cuda = _context.cuda_context(0), c.CDLL("libcuda.so.1")
    primary, stream = c.c_void_p(), c.c_void_p()
    cuda.cuDevicePrimaryCtxRetain(c.byref(primary), 0)
    cuda.cuCtxSetCurrent(primary)
    assert cuda.cuStreamCreate(c.byref(stream), 1) == 0

    class State(c.Structure):
        _fields_ = [("alive", c.c_int), ("launches", c.c_int), ("allocations", c.c_int),
                    ("others", c.c_int * 3), ("last_stream", c.c_void_p)]

    class Tensor:
        # What the extension needs of PyTorch's, for dense float32.
        dtype, device, is_neg = "float32", "cuda", lambda _: False

        def __init__(self, shape, values=0):
            self.shape, self.host = shape, np.resize(np.float32(values), shape)
            self.address, self.size = c.c_uint64(), c.c_size_t(self.host.nbytes)
            assert cuda.cuMemAlloc_v2(c.byref(self.address), self.size) == 0
            cuda.cuMemcpyAsync(self.address, c.c_void_p(self.host.ctypes.data), self.size, stream)
            made.append(weakref.ref(self))

        def stride(self):
            return tuple(stride // 4 for stride in self.host.strides)

        def data_ptr(self):
            return self.address.value

        def new_empty(self, shape):
            if is_full:
                raise MemoryError
            scratch_sizes.append(shape)
            return Tensor(shape)

    def run():
        place = context.handle, True, {"float32": 0}, None
        operator = _operators.deform_conv(2, 1, 0, 1, False)
        arguments = place, stream.value, operator, operands, lambda _, shape: Tensor(shape), None
        return _library.native().run_on_tensors(*arguments, False, False)

    state, made, scratch_sizes, is_full = State.in_dll(cuda, "stand_in"), [], [], True
    input, weight = Tensor((1, 1, 2, 2), [1, 2, 8, 16]), Tensor((1, 1, 1, 1), 2)
    operands = input, Tensor((1, 2, 2, 2), [0.5, 0, 0, 0, 0.25, 0, 0, -0.5]), weight, None, None
    try:
        run()
    except MemoryError:
        print("launches after a failed allocation:", state.launches)
    made, is_full, before = [], False, state.allocations
    output = run()
    print("allocations:", state.allocations - before, "kept:", [ref() is not None for ref in made])
    is_on_stream = state.last_stream == stream.value
    cuda.cuMemcpyAsync(c.c_void_p(output.host.ctypes.data), output.address, output.size, stream)
    print(output.host.ravel().tolist(), is_on_stream)

    def scratch_for(taps):
        global operands
        row = Tensor((1, 1, 1, taps))
        operands = row, Tensor((1, 2 * taps, 1, 1)), row, None, None
        return run() and scratch_sizes[-1]

    small, large, small_again = map(scratch_for, (2, 200, 2))
    print("each shape has its own scratch:", small == small_again < large)
"""


def test_a_call_runs_on_the_given_stream_with_scratch_from_the_given_allocator():
    if not (STAND_IN / "libcuda.so.1").exists():
        pytest.skip("the build folder has no stand-in driver")
    path = os.pathsep.join(filter(None, [str(STAND_IN), os.environ.get("LD_LIBRARY_PATH")]))
    assert run_python(SCRIPT, LD_LIBRARY_PATH=path, CLDEFORM_SELF_TEST=0).splitlines() == [
        "launches after a failed allocation: 0",
        "allocations: 2 kept: [True, False]",
        "[11.25, 4.0, 16.0, 24.0] True",
        "each shape has its own scratch: True",
    ]
