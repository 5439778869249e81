"""What a waiting message remembers between its attempts."""

_COLUMNS = """
    ALTER TABLE alert_message ADD COLUMN claimed_until {int};
    ALTER TABLE alert_message ADD COLUMN reached {text};
    ALTER TABLE alert_message ADD COLUMN removed_alert {text}
"""

STEPS = [_COLUMNS]
