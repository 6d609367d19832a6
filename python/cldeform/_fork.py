"""Keeps a forked child away from a driver that its parent started.

A driver's threads do not survive fork(), so the child's first command would wait for ever.
"""

import os

from ._errors import Error

_driver_pid: int | None = None


def claim_driver() -> None:
    """Raises if an ancestor used the driver. Comes before any OpenCL call and any lock."""
    global _driver_pid
    if _driver_pid is None:
        _driver_pid = os.getpid()
    elif not owns_driver():
        raise Error(
            "OpenCL was started before this process was forked, and its drivers do not work in a "
            "forked child. Use the 'spawn' or 'forkserver' start method of multiprocessing (for a "
            "DataLoader, multiprocessing_context='spawn'), or fork before the first use of OpenCL"
        )


def owns_driver() -> bool:
    return _driver_pid == os.getpid()
