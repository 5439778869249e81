"""Every way in which a schedule changes. docs/concepts.md draws the states."""

from meerkatctl.core.lifecycle.accepted_work import check_repeated_report, expire_leases, report
from meerkatctl.core.lifecycle.actions import cancel, create, edit, end_timed_pause, pause, replay, resume, run_now
from meerkatctl.core.lifecycle.answers import answer, hand_back
from meerkatctl.core.lifecycle.claims import (
    claim,
    claimable_at,
    may_claim_ahead,
    next_try,
    tries_before_next_turn,
    wait_for_target,
)
from meerkatctl.core.lifecycle.clock_put_back import SKEW_TOLERANCE, follow_clock_back
from meerkatctl.core.lifecycle.departures import depart, unclaim
from meerkatctl.core.lifecycle.turns import MAX_ATTEMPTS, deadline, has_open_turn

__all__ = [
    "MAX_ATTEMPTS",
    "SKEW_TOLERANCE",
    "answer",
    "cancel",
    "check_repeated_report",
    "claim",
    "claimable_at",
    "create",
    "deadline",
    "depart",
    "edit",
    "end_timed_pause",
    "expire_leases",
    "follow_clock_back",
    "hand_back",
    "has_open_turn",
    "may_claim_ahead",
    "next_try",
    "pause",
    "replay",
    "report",
    "resume",
    "run_now",
    "tries_before_next_turn",
    "unclaim",
    "wait_for_target",
]
