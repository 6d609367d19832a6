"""Runs the tests on the checkout's package, with the library of a Meson build folder.

CLDEFORM_LIBRARY names the library; the default is build/src/libcldeform.so.
"""

import os
import sys
import textwrap
from pathlib import Path

import pytest

_ROOT = Path(__file__).resolve().parents[2]
_LIBRARY = Path(os.environ.get("CLDEFORM_LIBRARY") or _ROOT / "build/src/libcldeform.so")

os.environ["CLDEFORM_LIBRARY"] = str(_LIBRARY.resolve())
# For the processes that tests start.
os.environ["PYTHONPATH"] = f"{_ROOT / 'python'}:{os.environ.get('PYTHONPATH', '')}".rstrip(":")
os.environ.setdefault("CLDEFORM_CACHE_DIR", "")  # The user's own cache stays as it is.
os.environ.setdefault("OMP_NUM_THREADS", "1")  # PyTorch's idle threads would spin beside PoCL's.
sys.path.insert(0, str(_ROOT / "python"))
pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def _seed():
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    """Runs a test for each kind of tensor. The problems of `support` are made on that device."""
    import torch

    import support

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA device")
    monkeypatch.setattr(support, "DEVICE", request.param)
    # Otherwise cuDNN rounds the float32 layers around ours.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return request.param


@pytest.fixture(scope="session")
def queue():
    """A PyOpenCL queue on the device that serves host arrays."""
    import cldeform

    cl = pytest.importorskip("pyopencl")
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    device = next(device for device in devices if device.name == cldeform.device_name())
    return cl.CommandQueue(cl.Context([device]))


@pytest.fixture
def library_calls(monkeypatch):
    """The operands, output and gradients of each call that PyTorch tensors make of the library."""
    from cldeform.torch import _devices

    calls, run = [], _devices.run
    monkeypatch.setattr(_devices, "run", lambda *args: calls.append(args[1:4]) or run(*args))
    return calls


@pytest.fixture
def deterministic():
    import torch

    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture
def steps(monkeypatch):
    """Says "forward" or "backward" for each call that PyTorch tensors make of the library."""
    from cldeform.torch import _devices

    names, run = [], _devices.run

    def counted(*args):
        names.append("forward" if args[3] is None else "backward")
        return run(*args)

    monkeypatch.setattr(_devices, "run", counted)
    return names


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Takes the text of files by their paths, and makes them importable for one test."""
    packages = set()

    def write(files):
        for name, text in files.items():
            packages.add(Path(name).parts[0].removesuffix(".py"))
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        monkeypatch.syspath_prepend(tmp_path)

    yield write
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
