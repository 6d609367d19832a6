"""The exceptions that the package raises."""


class Error(RuntimeError):
    """A call failed. The message gives the cause, and no operand was changed."""

    __module__ = "cldeform"


class ArgumentError(Error, ValueError):
    """An argument is wrong. The message names it and its value."""

    __module__ = "cldeform"


class UnsupportedError(Error):
    """The arguments are sound, but this device or path cannot run them."""

    __module__ = "cldeform"
