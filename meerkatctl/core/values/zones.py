"""Time zones, from the tzdata package so that every node agrees whatever its system holds."""

from functools import cache
from zoneinfo import ZoneInfo

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import quoted, suggestion


@cache
def _names() -> frozenset[str]:
    from importlib.resources import files  # most commands need no zone, and start sooner without it

    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="ascii").split())


@cache
def zone(name: str) -> ZoneInfo:
    from importlib.resources import files

    if name not in _names():
        hint = suggestion(name, _names(), "use an IANA name such as Europe/Paris")
        raise Invalid(f"{quoted(name)} is not a time zone; {hint}")
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)
