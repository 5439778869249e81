"""The refusal with which a daemon does not start."""

from meerkatctl.core.errors import Refusal


class CannotStart(Refusal):
    """Something about this machine or these settings must be put right first."""
