"""What goes wrong with a fabric through no fault of the endpoint."""

import logging

from ibgold.errors import InputError

# For trouble that a fabric survives. Unless logging is set up, it goes to standard error.
log = logging.getLogger("ibgold.fabric")


class FabricError(InputError):
    """The fabric cannot start or go on: a tool is missing, or a process has died."""
