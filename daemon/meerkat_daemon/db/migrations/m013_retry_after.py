"""The wait that a service has asked of a whole route."""

_COLUMNS = """
    ALTER TABLE route_state ADD COLUMN asked_at {int} NOT NULL DEFAULT 0;
    ALTER TABLE route_state ADD COLUMN asked_until {int} NOT NULL DEFAULT 0;
    ALTER TABLE route_state ADD COLUMN asked_detail {text} NOT NULL DEFAULT '';
"""

STEPS = [_COLUMNS]
