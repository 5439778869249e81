"""Puts declared fields that were written loosely, in a manifest or in Python, in the API's form."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from msgspec import Struct

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import durations
from meerkatctl.core.values.declarations import Field, Kind
from meerkatctl.core.values.structs import given

_READERS = {Kind.DURATION: durations.to_iso, Kind.SECONDS: durations.whole_seconds}
_WHOLE_NUMBER = re.compile(r" *-?[0-9]{1,15} *")
_SWITCHES = {"true": True, "false": False}


def in_the_apis_form(fields: dict[str, Any], declarations: Sequence[Field]) -> dict[str, Any]:
    """Converts values such as `90m` or `"true"`. One that cannot be read is left for the checks to refuse."""
    fields = dict(fields)
    for _, name, declared, members in declarations:
        value = fields.get(name)
        if members and isinstance(value, dict | Struct):
            fields[name] = in_the_apis_form(given(value) if isinstance(value, Struct) else value, members)
        elif declared.kind is Kind.PAIRS and isinstance(value, dict):
            fields[name] = as_text(value)
        elif declared.kind is Kind.NUMBER and isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value):
            fields[name] = int(value)
        elif declared.kind is Kind.SWITCH and isinstance(value, str):
            fields[name] = _SWITCHES.get(value.strip().lower(), value)
        elif declared.kind in _READERS and isinstance(value, str | timedelta):
            with suppress(Invalid):
                text = value if isinstance(value, str) else f"{value // timedelta(milliseconds=1)}ms"
                fields[name] = _READERS[declared.kind](text)
    return fields


def as_text(pairs: dict[str, Any]) -> dict[str, Any]:
    """Turns whole numbers and booleans into text. Any other value is left for the checks to refuse."""
    return {key: str(value).lower() if isinstance(value, int) else value for key, value in pairs.items()}
