"""How long history, the trash and the audit trail are kept."""

from functools import partial

from msgspec import Struct
from msgspec.structs import asdict, replace

from meerkatctl.core.errors import Invalid, in_field
from meerkatctl.core.values import decoding, durations
from meerkatctl.core.values.structs import Wire

MAX_DAYS = 3650


class Retention(Wire, kw_only=True, omit_defaults=False):
    """In days. With 0, the trash keeps nothing, and the audit trail everything."""

    retention_days: int = 30
    trash_days: int = 7
    audit_days: int = 0


class Past(Struct, omit_defaults=True):
    """What has happened to the database itself, which bears on what it can know of old turns."""

    swept_until: int = -1  # no single date that has been swept was later than this
    restored_at: int | None = None  # when a daemon last started on a backup
    identity: str = ""  # of the database that the last daemon ran on. A backup has another
    calendar_data: str = ""  # the versions of the zones and holidays by which the turns were armed


class RetentionChange(Wire, kw_only=True):
    """What is left out stays as it is."""

    retention_days: int | None = None
    trash_days: int | None = None
    audit_days: int | None = None

    def over(self, retention: Retention) -> Retention:
        return replace(retention, **{name: days for name, days in asdict(self).items() if days is not None})


def read_retention(data: bytes) -> RetentionChange:
    from_zero = partial(_check_days, least=0)
    checks: decoding.Checks = {"retentionDays": _check_days, "trashDays": from_zero, "auditDays": from_zero}
    if (change := decoding.read(data, RetentionChange, checks)) == RetentionChange():
        raise in_field("retentionDays", "give it, or trashDays or auditDays")
    return change


def read_days(text: str, least: int = 1) -> int:
    """As people type it: `90`, `90d` or `12w`."""
    days, rest = divmod(durations.parse(f"{text}d" if text.isdigit() else text), durations.DAY)
    return _check_days(-1 if rest else days, least)


def _check_days(days: int, least: int = 1) -> int:
    if not least <= days <= MAX_DAYS:
        raise Invalid(f"give a whole number of days from {least} to {MAX_DAYS}")
    return days
