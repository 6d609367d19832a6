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

    class Block:
        def __init__(self, size):
            self.address = c.c_uint64()
            assert cuda.cuMemAlloc_v2(c.byref(self.address), c.c_size_t(size)) == 0
            blocks.append(weakref.ref(self))

        def data_ptr(self):
            return self.address.value

    def view(values, *shape):
        array = np.array(values, np.float32).reshape(shape)
        block, size = Block(array.nbytes), c.c_size_t(array.nbytes)
        assert cuda.cuMemcpyAsync(block.address, c.c_void_p(array.ctypes.data), size, stream) == 0
        return 0, shape, tuple(stride // 4 for stride in array.strides), block.data_ptr()

    def run(allocate):
        call = _operators.deform_conv(2, 1, 0, 1, False), operands, output, None, False, False, None
        _library.native().run_on_stream(context.handle, call, stream.value, allocate)

    state, blocks = State.in_dll(cuda, "stand_in"), []
    operands = [view([1, 2, 8, 16], 1, 1, 2, 2), view([0.5, 0, 0, 0, 0.25, 0, 0, -0.5], 1, 2, 2, 2),
                view([2], 1, 1, 1, 1), None, None]
    output = view([0] * 4, 1, 1, 2, 2)

    try:
        run(lambda size: bytearray(2**62))
    except MemoryError:
        print("launches after a failed allocation:", state.launches)
    blocks.clear()
    before = state.allocations
    run(Block)
    print("allocations:", state.allocations - before, "blocks kept:", [ref() for ref in blocks])
    found = np.empty(4, np.float32)
    is_on_stream = state.last_stream == stream.value
    cuda.cuMemcpyAsync(c.c_void_p(found.ctypes.data), c.c_uint64(output[3]), c.c_size_t(16), stream)
    print(found.tolist(), is_on_stream)
"""


def test_a_call_runs_on_the_given_stream_with_scratch_from_the_given_allocator():
    if not (STAND_IN / "libcuda.so.1").exists():
        pytest.skip("the build folder has no stand-in driver")
    path = os.pathsep.join(filter(None, [str(STAND_IN), os.environ.get("LD_LIBRARY_PATH")]))
    assert run_python(SCRIPT, LD_LIBRARY_PATH=path, CLDEFORM_SELF_TEST=0).splitlines() == [
        "launches after a failed allocation: 0",
        "allocations: 1 blocks kept: [None]",
        "[11.25, 4.0, 16.0, 24.0] True",
    ]
