"""Every way in which a schedule changes. docs/concepts.md draws the states."""

from meerkatctl.core.lifecycle.actions import cancel, create, edit, end_timed_pause, pause, replay, resume, run_now
from meerkatctl.core.lifecycle.answers import answer, check_repeated_report, expire_leases, hand_back, report
from meerkatctl.core.lifecycle.claims import claim, claimable_at, holds_on_the_rule, next_try, wait_for_target
from meerkatctl.core.lifecycle.clock import SKEW_TOLERANCE, follow_clock_back
from meerkatctl.core.lifecycle.turns import MAX_ATTEMPTS, has_open_turn

__all__ = [
    "MAX_ATTEMPTS",
    "SKEW_TOLERANCE",
    "answer",
    "cancel",
    "check_repeated_report",
    "claim",
    "claimable_at",
    "create",
    "edit",
    "end_timed_pause",
    "expire_leases",
    "follow_clock_back",
    "hand_back",
    "has_open_turn",
    "holds_on_the_rule",
    "next_try",
    "pause",
    "replay",
    "report",
    "resume",
    "run_now",
    "wait_for_target",
]
