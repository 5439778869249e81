"""Checks the small bodies that act on a schedule."""

from meerkatctl.core.errors import Invalid, about, in_field
from meerkatctl.core.schedules.state import Pause
from meerkatctl.core.values import decoding, durations, moments
from meerkatctl.core.values.text import check_line, check_note
from meerkatctl.core.wire import PauseRequest, Report


def read_report(data: bytes) -> Report:
    said = decoding.read(
        data, Report, {"run": lambda text: check_line(text, 100, least=1), "progress": _check_progress}
    )
    if said.retry_in is not None:
        with about("retryIn"):
            durations.parse_iso(said.retry_in)
            if said.state != "failed":
                raise Invalid('it asks for another run, so it needs "state": "failed"')
    if said.output and said.state == "running":
        raise in_field("output", 'it is kept when the run ends; send it with the state "done" or "failed"')
    return said


def read_pause(data: bytes, actor: str, now: int) -> Pause:
    request = decoding.read(data, PauseRequest, {"note": check_note})
    with about("until"):
        until = moments.parse_to_come(request.until, now)
    return Pause(actor, request.note or None, until)


def _check_progress(progress: float) -> float:
    if not 0 <= progress <= 100:
        raise Invalid("give a percentage from 0 to 100")
    return progress
