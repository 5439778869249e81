"""The identifiers of turns, runs and history rows."""

from hashlib import blake2b

RUN_ID = "[A-Za-z0-9_-]{16}"


def turn_id(schedule_id: str, due_at: int, request: str = "") -> str:
    """It is derived, so a turn that is sent again after a restore from backup has the same one."""
    return "turn_" + blake2b(f"{schedule_id} {due_at} {request}".encode(), digest_size=16).hexdigest()


def row_id(schedule_id: str, ordinal: int) -> str:
    """A history row's id names its schedule, so that finding it needs no index of its own."""
    return f"run-{schedule_id.removeprefix('sch_')}-{ordinal}"


def split_row_id(text: str) -> tuple[str, int] | None:
    match text.split("-"):
        case ["run", schedule, ordinal] if ordinal.isascii() and ordinal.isdigit() and len(ordinal) < 16:
            return f"sch_{schedule}", int(ordinal)
    return None


def ordinal_of(row: str) -> int:
    return int(row.rpartition("-")[2])
