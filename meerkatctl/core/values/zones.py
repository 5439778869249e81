"""Time zones, from the tzdata package so that every node agrees whatever its system holds."""

from datetime import tzinfo
from functools import cache

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import quoted, suggestion


@cache
def zone(name: str) -> tzinfo:
    from importlib.resources import files  # most commands need no zone, and start sooner without these
    from zoneinfo import ZoneInfo

    if name not in (names := files("tzdata").joinpath("zones").read_text(encoding="ascii").split()):
        hint = suggestion(name, names, "use an IANA name such as Europe/Paris")
        raise Invalid(f"{quoted(name)} is not a time zone; {hint}")
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)
