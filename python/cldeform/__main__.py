"""Starts the cldeform command, a C program that the wheel carries."""

import os
import signal
import sys

from ._errors import Error
from ._library import PACKAGE_DIR, native


def main() -> None:
    program = PACKAGE_DIR / "cldeform-command"
    try:
        native()  # It needs what the program needs, and its failure says what to install.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them; exec keeps that.
            signal.signal(number, signal.SIG_DFL)
        os.execv(program, [str(program), *sys.argv[1:]])
    except Error as error:
        sys.exit(f"cldeform: {error}")
    except OSError as error:
        sys.exit(f"cldeform: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
