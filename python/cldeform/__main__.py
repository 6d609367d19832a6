"""Starts the cldeform command, a C program that the wheel carries."""

import os
import signal
import subprocess
import sys

from ._errors import Error
from ._library import COMMAND, PACKAGE_DIR, native


def _become(command: list[str]) -> None:
    if sys.platform == "win32":  # Its exec neither waits nor quotes.
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl+C reaches both processes.
        sys.exit(subprocess.call(command))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them; exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    os.execv(command[0], command)


def main() -> None:
    program = PACKAGE_DIR / COMMAND
    try:
        native()  # It needs what the program needs, and its failure says what to install.
        _become([str(program), *sys.argv[1:]])
    except Error as error:
        sys.exit(f"cldeform: {error}")
    except OSError as error:
        sys.exit(f"cldeform: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
