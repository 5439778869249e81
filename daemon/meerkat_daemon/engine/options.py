"""The settings that the engine reads, in milliseconds."""

from typing import NamedTuple

from meerkatctl.core.schedules.policy import Policy


class EngineOptions(NamedTuple):
    node: str
    firing: str
    node_lease: int
    backstop: int
    drain: int
    max_concurrent: int
    policy: Policy
