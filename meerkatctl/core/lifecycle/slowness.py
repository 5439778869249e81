"""A schedule is slow when its last success took several times as long as its runs usually do."""

from meerkatctl.core.schedules.state import ScheduleStatus
from meerkatctl.core.values.durations import SECOND

_TIMES_USUAL = 3
_EARLIER_SUCCESSES = 3  # fewer say little of what is usual
_WEIGHT = 8  # a run moves the usual duration an eighth of the way, so a lasting change becomes the usual


def note_success(status: ScheduleStatus, took: int) -> None:
    usual = status.usual or max(took, 1)
    is_known = status.recent.count("done") > _EARLIER_SUCCESSES
    is_slow = is_known and took >= max(_TIMES_USUAL * usual, usual + SECOND)  # 2 ms against 9 ms is noise
    status.slowness = took // usual if is_slow else None
    status.usual = max(1, round(usual + (took - usual) / _WEIGHT))
