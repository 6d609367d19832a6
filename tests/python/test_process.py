"""What the package does to a process: imports, forks, the GIL, the cache and missing parts."""

import os
import pty
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

import cldeform
from cldeform import _context
from support import POOL_SCRIPT, run_python

ATTEMPT = """
    def attempt():
        import cldeform
        try:
            print(pool(), flush=True)
        except cldeform.Error as error:
            print(error, flush=True)
"""

IN_A_CHILD = """
    import os, signal, sys
    if os.fork() == 0:
        signal.alarm(120)
        attempt()
        sys.exit(0)
    assert os.wait()[1] == 0
    attempt()
"""


def test_torch_and_pyopencl_are_optional():
    hide = "import sys; sys.modules['torch'] = sys.modules['pyopencl'] = None"
    assert run_python(hide, POOL_SCRIPT, "print(pool())") == "right\n"


def test_a_child_forked_before_the_first_call_works():
    assert run_python(POOL_SCRIPT, ATTEMPT, "import cldeform", IN_A_CHILD) == "right\nright\n"


def test_a_child_forked_after_the_first_call_is_told_what_to_do():
    child, parent = run_python(POOL_SCRIPT, ATTEMPT, "pool()", IN_A_CHILD).splitlines()
    assert "'spawn'" in child
    assert parent == "right"


def test_other_threads_run_while_the_library_works():
    """With no switch interval, a waiting thread gets the GIL only if its holder lets go."""
    x = np.zeros((4, 8, 512, 512), np.float32)
    cldeform.max_pool2d(x, 2)
    started, calls, seen = threading.Event(), [], []
    thread = threading.Thread(target=lambda: started.wait() and seen.append(len(calls)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        started.set()
        while not seen and len(calls) < 100:
            calls.append(cldeform.max_pool2d(x, 2).shape)
    finally:
        sys.setswitchinterval(interval)
    thread.join()
    assert seen[0] < 100


def test_a_missing_driver_says_what_to_install(tmp_path):
    printed = run_python(
        POOL_SCRIPT, ATTEMPT, "attempt()", OCL_ICD_VENDORS=tmp_path, OCL_ICD_FILENAMES=None
    )
    assert "pocl-opencl-icd" in printed


def test_a_loader_that_does_not_load_says_what_to_install(tmp_path):
    (tmp_path / "libOpenCL.so.1").touch()
    printed = run_python(POOL_SCRIPT, ATTEMPT, "attempt()", LD_LIBRARY_PATH=tmp_path)
    assert "ocl-icd-libopencl1" in printed


def test_an_unknown_device_is_refused_and_the_old_one_stays():
    name = cldeform.device_name()
    with pytest.raises(cldeform.Error, match="abacus"):
        cldeform.set_device("abacus")
    assert cldeform.device_name() == name


def test_a_device_can_be_chosen_by_name_whatever_the_environment_says():
    choose = f"import cldeform; cldeform.set_device({cldeform.device_name()!r}); print(pool())"
    assert run_python(POOL_SCRIPT, choose, CLDEFORM_DEVICE="abacus") == "right\n"


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, "/home/a/.cache/cldeform"),
        ({"XDG_CACHE_HOME": "/x"}, "/x/cldeform"),
        ({"XDG_CACHE_HOME": "relative"}, "/home/a/.cache/cldeform"),
        ({"XDG_CACHE_HOME": "/x", "CLDEFORM_CACHE_DIR": "/y"}, "/y"),
        ({"CLDEFORM_CACHE_DIR": ""}, None),
    ],
)
def test_the_cache_folder(environment, expected, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": "/home/a"} | environment)
    assert _context.cache_dir() == expected


def test_a_second_process_compiles_nothing(tmp_path):
    log = "import logging, sys; logging.basicConfig(level='INFO', stream=sys.stdout)"
    first, second = (
        run_python(POOL_SCRIPT, log, "pool()", XDG_CACHE_HOME=tmp_path, CLDEFORM_CACHE_DIR=None)
        for _ in range(2)
    )
    assert "compiling" in first
    assert "compiling" not in second
    assert any((tmp_path / "cldeform").iterdir())


def test_a_compile_shows_on_a_terminal_and_nowhere_else():
    command = [sys.executable, "-c", textwrap.dedent(POOL_SCRIPT) + "pool()"]
    environment = os.environ | {"CLDEFORM_CACHE_DIR": ""}
    screen, terminal = pty.openpty()
    subprocess.run(command, env=environment, stderr=terminal, check=True)
    os.close(terminal)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    assert b"cldeform: compiling" in shown
    assert shown.endswith(b"\r\x1b[K")
    assert subprocess.run(command, env=environment, capture_output=True).stderr == b""


def test_ctrl_c_during_a_compile_interrupts_the_call_and_the_next_one_works():
    interrupt = """
        import logging, os, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        logger = logging.getLogger("cldeform")
        logger.setLevel("INFO")
        logger.addFilter(lambda record: os.kill(os.getpid(), signal.SIGINT))
        try:
            print(pool())
        except KeyboardInterrupt:
            logger.filters.clear()
            print("interrupted", pool())
    """
    assert run_python(POOL_SCRIPT, interrupt, CLDEFORM_CACHE_DIR="") == "interrupted right\n"
