"""Passes the library's log to `logging`, and shows kernel builds on a terminal."""

import logging
import shutil
import sys

_LEVELS = (logging.WARNING, logging.INFO, logging.DEBUG)  # By CLDF_LOG_*.
_ERASE_LINE = "\r\x1b[K"

logger = logging.getLogger("cldeform")
_progress_is_shown = False


def wants_trace() -> bool:
    """Tracing costs time in every call, so a context has it only if it is wanted at its start."""
    return logger.isEnabledFor(logging.DEBUG)


def _show_progress(text: str) -> None:
    global _progress_is_shown
    if sys.stderr is not None and sys.stderr.isatty():
        line = f"cldeform: {text}"[: shutil.get_terminal_size().columns - 1]
        print(_ERASE_LINE + line, end="", file=sys.stderr, flush=True)
        _progress_is_shown = True


def clear_progress() -> None:
    global _progress_is_shown
    if _progress_is_shown:
        _progress_is_shown = False
        print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


def receive(library_level: int, line: bytes) -> None:
    """The extension calls this with each line."""
    text = line.decode(errors="replace")
    python_level = _LEVELS[min(library_level, len(_LEVELS) - 1)]
    if logger.isEnabledFor(python_level):
        clear_progress()
        logger.log(python_level, "%s", text)
    elif python_level == logging.INFO and logger.level == logging.NOTSET:
        _show_progress(text)
