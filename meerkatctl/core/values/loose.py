"""Puts declared fields that were written loosely, in a manifest or in Python, in the API's form."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from msgspec import Struct

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.values import durations, regex
from meerkatctl.core.values.declarations import Field, Kind
from meerkatctl.core.values.structs import given
from meerkatctl.core.values.text import look_alike, quoted

_READERS = {Kind.DURATION: durations.to_iso, Kind.SECONDS: durations.whole_seconds}
_WHOLE_NUMBER = regex.lazy(r"\s*-?[0-9]{1,15}\s*", re.ASCII)
_SWITCHES = {"true": True, "false": False}
_EXPECTED = {Kind.NUMBER: "a whole number", Kind.SWITCH: "true or false"}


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
            fields[name] = as_switch(value)
        elif declared.kind in _READERS and isinstance(value, str | timedelta):
            with suppress(Invalid):
                text = value.strip() if isinstance(value, str) else f"{value // timedelta(milliseconds=1)}ms"
                fields[name] = _READERS[declared.kind](text)
    return fields


def check_is_typed(fields: dict[str, Any], declarations: Sequence[Field]) -> None:
    """Refuses text that was left in a number or a boolean. It quotes the text, which a variable may have put there."""
    for _, name, declared, members in declarations:
        value = fields.get(name)
        with about(name):
            if members and isinstance(value, dict):
                check_is_typed(value, members)
            elif declared.kind in _EXPECTED and isinstance(value, str) and value:
                expected = f"expected {_EXPECTED[declared.kind]}, got {quoted(value)}"
                raise Invalid(f"{expected}; {look_alike(value) or 'correct it, or the --var that fills it'}")


def as_switch(text: str) -> bool | str:
    """Reads `true` or `false`. Any other text is left for the checks to refuse."""
    return _SWITCHES.get(text.strip().lower(), text)


def as_text(pairs: dict[str, Any]) -> dict[str, Any]:
    """Turns whole numbers and booleans into text. Any other value is left for the checks to refuse."""
    return {key: str(value).lower() if isinstance(value, int) else value for key, value in pairs.items()}
