"""Every way in which a schedule changes. docs/concepts.md draws the states."""

from meerkatctl.core.lifecycle.accepted_work import check_repeated_report, expire_leases, report, takes_late_output
from meerkatctl.core.lifecycle.actions import DAEMON, cancel, note_dismissal, pause, put_away, resume, run_now
from meerkatctl.core.lifecycle.answers import answer, hand_back
from meerkatctl.core.lifecycle.arming import follow_the_calendar, is_expired
from meerkatctl.core.lifecycle.claims import (
    claim,
    claimable_at,
    may_claim_ahead,
    next_try,
    tries_before_next_turn,
    wait_for_target,
)
from meerkatctl.core.lifecycle.clock_put_back import follow_clock_back
from meerkatctl.core.lifecycle.departures import depart, unclaim
from meerkatctl.core.lifecycle.hanging import overruns_at, stuck_at
from meerkatctl.core.lifecycle.owing import first_two_owed, in_hand, retried_since
from meerkatctl.core.lifecycle.replays import (
    has_in_hand,
    hasten,
    is_busy_for_replays,
    may_replay,
    replay,
    withdraw_batch,
)
from meerkatctl.core.lifecycle.retries import retry_policy
from meerkatctl.core.lifecycle.silence import silent_at
from meerkatctl.core.lifecycle.timers import next_timer, run_timers
from meerkatctl.core.lifecycle.turns import check_ready, deadline, doubt, has_open_turn, id_of, row_so_far
from meerkatctl.core.lifecycle.windows import next_since

__all__ = [
    "DAEMON",
    "answer",
    "cancel",
    "check_ready",
    "check_repeated_report",
    "claim",
    "claimable_at",
    "deadline",
    "depart",
    "doubt",
    "expire_leases",
    "first_two_owed",
    "follow_clock_back",
    "follow_the_calendar",
    "hand_back",
    "has_in_hand",
    "has_open_turn",
    "hasten",
    "id_of",
    "in_hand",
    "is_busy_for_replays",
    "is_expired",
    "may_claim_ahead",
    "may_replay",
    "next_since",
    "next_timer",
    "next_try",
    "note_dismissal",
    "overruns_at",
    "pause",
    "put_away",
    "replay",
    "report",
    "resume",
    "retried_since",
    "retry_policy",
    "row_so_far",
    "run_now",
    "run_timers",
    "silent_at",
    "stuck_at",
    "takes_late_output",
    "tries_before_next_turn",
    "unclaim",
    "wait_for_target",
    "withdraw_batch",
]
