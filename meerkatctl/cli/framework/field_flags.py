"""The flags that write a schedule's fields, shared by `create` and `update`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from meerkatctl.cli.framework import declared_flags, inputs
from meerkatctl.cli.framework.declared_flags import with_flags_of
from meerkatctl.core.errors import Invalid, Malformed, Refusal
from meerkatctl.core.schedules.body import json_body
from meerkatctl.core.schedules.fields import Draft
from meerkatctl.core.schedules.overlay import TIMINGS, Payload, overlay, payload_of
from meerkatctl.core.targets.written import Target
from meerkatctl.core.values import decoding, local_times
from meerkatctl.core.values.text import quoted
from meerkatctl.system.files import read_text

_MOMENTS = {"at": "--at", "startAt": "--start-at", "endAt": "--end-at"}
_NEVER_UNSET = ("name", "routeId", "target", "role")


def _option(metavar: str | None, summary: str, *flags: str, panel: str | None = None) -> Any:
    return typer.Option(*flags, metavar=metavar, help=summary, rich_help_panel=panel)


_target = partial(_option, panel="Call a worker instead of a route")


@with_flags_of(Draft)
class FieldFlags:
    """A schedule's flags: one for each declared field, and these for the body, a file and the target."""

    body: Annotated[str | None, _option("JSON", "The body: JSON, @FILE, or - for standard input.")] = None
    text: Annotated[str | None, _option("STRING", "The body as plain text: itself, @FILE or -.")] = None
    file: Annotated[Path | None, _option("FILE", "The API's JSON, or -. Flags win over it.", "--file", "-f")] = None
    identity: Annotated[str | None, _target("NAME", "The worker that is attached under this name.")] = None
    session: Annotated[str | None, _target("ID", "This one session of a worker.")] = None
    resumable: Annotated[bool, _target(None, "Wait for that session while it is detached.", "--resumable")] = False
    launcher: Annotated[str | None, _target("NAME", "The worker that this launcher starts.")] = None
    runnable: Annotated[str | None, _target("NAME", "This function of a program that embeds the daemon.")] = None
    mob: Annotated[str | None, _target("NAME", "This group of workers, with --member, --flow or --helper.")] = None
    member: Annotated[str | None, _target("NAME", "That member of the mob.")] = None
    flow: Annotated[str | None, _target("NAME", "The least busy member that offers this flow.")] = None
    helper: Annotated[str | None, _target("LAUNCHER", "A worker that is started for each run alone.")] = None

    def over(self, stored: Payload, own_zone: str | None) -> Payload:
        """Lays the file's fields over the stored ones, and the flags over both. `own_zone` is the context's zone."""
        under, given, body = overlay(stored, self._from_file()), self.given(), self._body()
        timezone = given.get("timezone") or under.get("timezone") or own_zone
        is_local = local_times.is_local(given.get("at", ""))
        for name, flag in _MOMENTS.items():
            if given.get(name) and (name != "at" or is_local):  # an at with an offset is kept as it is written
                given[name] = _moment(flag, given[name], timezone)
        if is_local:
            given.pop("timezone", None)
        return overlay(under, given if body is None else given | {"body": body})

    def given(self) -> Payload:
        """Returns the fields that flags set, except the body, which may have to be read from standard input."""
        given = declared_flags.given(self, Draft)
        inputs.at_most_one({f"--{name}": given.get(name) for name in TIMINGS})
        inputs.at_most_one({"--body": self.body, "--text": self.text})
        if target := {name: getattr(self, name) for name in Target.__struct_fields__ if getattr(self, name)}:
            given["target"] = target
        return given

    def _body(self) -> msgspec.Raw | None:
        if self.text is not None:
            return json_body(_typed_or_read(self.text))
        if self.body is None:
            return None
        try:
            return msgspec.Raw(decoding.check_json(_typed_or_read(self.body).encode(errors="surrogateescape")))
        except Malformed as refusal:
            raise Invalid(f"--body: {refusal.message}, or use --text for plain text") from None

    def _from_file(self) -> Payload:
        if self.file is None:
            return {}
        content = read_text(self.file).encode()
        try:
            return payload_of(decoding.check_json(content))
        except Refusal as error:
            raise Invalid(f"{self.file}: {error}") from None


def _moment(flag: str, text: str, timezone: str | None) -> str | None:
    """Reads a schedule's moment. A local one needs `timezone`, so that a script does the same on every machine."""
    if local_times.is_local(text) and not timezone:
        raise Invalid(f"{flag}: {quoted(text)} has no offset; add --timezone, or write it like 2030-01-31T09:00:00Z")
    inputs.check_timezone(timezone)
    return inputs.moment(flag, text, timezone)


def unset(payload: Payload, name: str) -> None:
    """Removes a field, or with `meta.KEY` or `header.NAME` one of its entries."""
    kind, _, key = name.partition(".")
    if table := key and {"meta": "metadata", "header": "headers"}.get(kind):
        fold = str.lower if table == "headers" else str
        kept = {each: value for each, value in payload.get(table, {}).items() if fold(each) != fold(key)}
        if kept == payload.get(table, {}):
            raise Invalid(f"--unset: the schedule has no {name}; see meerkatctl schedule show")
        payload[table] = kept
    else:
        declared_flags.unset(payload, Draft, name, kept=_NEVER_UNSET)


def _typed_or_read(text: str) -> str:
    if text == "-" or text.startswith("@"):
        return read_text(Path(text.removeprefix("@")).expanduser())
    return text
