"""The error that ends a command with exit status 2."""


class InputError(Exception):
    """A file or argument that cannot be used. The message is one line that names the cause."""
