"""Reads JSON into typed structs, with refusals that name the field."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from itertools import accumulate, count
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

import msgspec
from msgspec import Raw, Struct

from meerkatctl.core.errors import Invalid, Malformed, Problems, Refusal, about, in_field
from meerkatctl.core.values import regex
from meerkatctl.core.values.declarations import Check, declared_fields
from meerkatctl.core.values.text import listed, look_alike, printable, quoted, shorten, suggestion

S = TypeVar("S", bound=Struct)
Fields = dict[str, Raw]
Checks = Mapping[str, Check]

MAX_DEPTH = 64
_TOO_DEEP = f"the JSON is nested deeper than {MAX_DEPTH} levels; flatten it"
NULL = Raw(b"null")
EMPTY = Raw(b'""')
_STRING = regex.lazy(rb'"(?>[^"\\]++|\\.)*+"')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_DEPTH_CHANGE = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}


class _Reader(NamedTuple):
    """How one field is read."""

    attribute: str
    decoder: msgspec.json.Decoder[Any]
    absent: tuple[Raw, ...]  # the values that count as leaving it out
    inner: type[Struct] | None  # the struct that it holds, alone or in a list


def check_json(data: bytes) -> bytes:
    """The JSON in `data`, once it is known to be well formed and not nested too deep."""
    return check_depth(check_syntax(data))


def check_syntax(data: bytes) -> bytes:
    try:
        return bytes(msgspec.json.decode(data.decode("utf-8-sig"), type=Raw))
    except UnicodeDecodeError as error:
        raise Malformed(f"not JSON: byte {error.start} is not UTF-8; save or send it as UTF-8") from None
    except msgspec.DecodeError as error:
        place = re.search(r"\(byte (\d+)\)", str(error))
        there = data.removeprefix(BOM_UTF8)[max(int(place[1]) - 1, 0) :][:4].decode(errors="ignore") if place else ""
        advice = look_alike(there) or "correct its syntax"
        raise Malformed(f"not JSON: {str(error).removeprefix('JSON is malformed: ')}; {advice}") from None
    except RecursionError:
        raise Invalid(_TOO_DEEP) from None


def check_depth(document: bytes) -> bytes:
    if document.count(b"[") + document.count(b"{") > MAX_DEPTH:
        brackets = _STRING.sub(b"", document).translate(None, _NOT_BRACKETS)
        if max(accumulate(map(_DEPTH_CHANGE.__getitem__, brackets)), default=0) > MAX_DEPTH:
            raise Invalid(_TOO_DEEP)
    return document


def check_object_count(array: Raw, most: int) -> None:
    """Refuses a list of too many objects as soon as it has seen one too many, without building any."""
    seen = count(1)

    class Counted(Struct):
        def __post_init__(self) -> None:
            if next(seen) > most:
                raise Invalid(f"it has over {most:,} entries; split it")

    try:
        msgspec.json.decode(array, type=list[Counted])
    except msgspec.DecodeError as error:
        raise Invalid(_reworded(error)) from None


def fields_of(document: bytes | Raw) -> Fields:
    try:
        return msgspec.json.decode(document, type=Fields)
    except msgspec.DecodeError as error:
        raise Invalid(_reworded(error)) from None


def as_fields(value: object) -> Fields:
    """A Python value, as the fields that a request with it would have."""
    return fields_of(msgspec.json.encode(value))


def read(data: bytes, shape: type[S], checks: Checks | None = None) -> S:
    return read_fields(fields_of(check_json(data)), shape, checks)


def read_fields(fields: Fields, shape: type[S], checks: Checks | None = None, ignored: Collection[str] = ()) -> S:
    """Fills `shape`, passing each value through its check, and refuses with every problem found.

    The checks are those that the shape declares, unless others are given.
    Null is absence. So is an empty string in an optional field, unless the field takes any JSON.
    """
    known, required = _readers(shape)
    checks = checks or _declared_checks(shape)
    values: dict[str, Any] = {}
    problems: list[Refusal] = []
    for name, raw in fields.items():
        if name not in known:
            if name not in ignored and len(problems) < 20:
                problems.append(Invalid(_unknown_field(name, known), shorten(name, 80)))
        elif raw not in known[name].absent:
            attribute, decoder, _, inner = known[name]
            try:
                value = decoder.decode(_without_absent(raw, inner) if inner else raw)
                values[attribute] = checks[name](value) if name in checks else value
            except msgspec.DecodeError as error:
                choices = get_args(decoder.type) if get_origin(decoder.type) is Literal else ()
                hint = f"; use {listed(choices)}" if choices else ""
                problems.append(in_field(name, _reworded(error) + hint))
            except Invalid as refusal:
                problems.append(in_field(name, refusal.message))
    problems += [in_field(name, "it is required") for name in required if fields.get(name, NULL) == NULL]
    if problems:
        raise Problems(problems)
    return shape(**values)


def check_group(group: S) -> S:
    """Passes each value of a struct inside another through its declared check."""
    for field in declared_fields(type(group)):
        if field.declared.check and (value := getattr(group, field.name)) is not None:
            with about(field.spelt):
                group = msgspec.structs.replace(group, **{field.name: field.declared.check(value)})
    return group


def field_names(shape: type[Struct]) -> frozenset[str]:
    return frozenset(shape.__struct_encode_fields__)


def _without_absent(raw: Raw, shape: type[Struct]) -> Raw:
    """Drops the absent fields of an inner struct, or of each in a list, and refuses an unknown one.

    The structs themselves ignore an unknown field, so that a client can read what a later daemon sends.
    """
    if bytes(raw).startswith(b"["):
        items = msgspec.json.decode(raw, type=list[Raw])
        return Raw(msgspec.json.encode([_without_absent(item, shape) for item in items]))
    if not bytes(raw).startswith(b"{"):
        return raw  # for the decoder to refuse
    known, _ = _readers(shape)
    given = {}
    for name, value in fields_of(raw).items():
        if name not in known:
            raise Invalid(_unknown_field(name, known))
        if value not in known[name].absent:
            inner = known[name].inner
            given[name] = _without_absent(value, inner) if inner else value
    return Raw(msgspec.json.encode(given))


def _unknown_field(name: str, known: Collection[str]) -> str:
    hint = suggestion(name, known, f"the fields are {listed(known, 'and')}")
    return f"{quoted(name)} is not a field; {hint}"


@cache
def _declared_checks(shape: type[Struct]) -> Checks:
    return {field.spelt: field.declared.check for field in declared_fields(shape) if field.declared.check}


@cache
def _readers(shape: type[Struct]) -> tuple[dict[str, _Reader], list[str]]:
    fields = msgspec.structs.fields(shape)
    known = {field.encode_name: _reader(field) for field in fields}
    return known, [field.encode_name for field in fields if field.required]


def _reader(field: msgspec.structs.FieldInfo) -> _Reader:
    classes = list(_classes_in(field.type))
    takes_any_json = Raw in classes and get_origin(field.type) is not dict
    absent = (NULL,) if field.required or takes_any_json else (NULL, EMPTY)
    inner = next((each for each in classes if issubclass(each, Struct)), None)
    return _Reader(field.name, msgspec.json.Decoder(field.type), absent, inner)


def _classes_in(annotation: object) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for part in get_args(annotation):
        yield from _classes_in(part)


def _reworded(error: msgspec.DecodeError) -> str:
    def in_words(match: re.Match[str]) -> str:
        kinds = [kind for kind in match[2].split(" | ") if kind != "null"] or ["null"]
        return f"{match[1].lower()} " + listed(_TYPE_WORDS.get(kind, kind) for kind in kinds)

    message = re.sub(r"(Expected|got) `([a-z| ]+)`", in_words, str(error))
    message = message.replace(" - at `$[...]`", " in one of its values").replace(" - at `$", " at `")
    return printable(shorten(message[:1].lower() + message[1:], 200))
