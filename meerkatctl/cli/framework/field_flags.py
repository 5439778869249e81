"""The flags that write a schedule's fields, shared by `create` and `update`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage
from meerkatctl.core.errors import Invalid, Malformed, Refusal, about
from meerkatctl.core.schedules.fields import Draft, json_body
from meerkatctl.core.schedules.overlay import Payload, overlay, payload_of
from meerkatctl.core.targets.kinds import Target
from meerkatctl.core.values import decoding, durations
from meerkatctl.core.values.text import check_choice, listed
from meerkatctl.system.files import read_text


def _option(metavar: str, summary: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=summary)


@dataclass
class FieldFlags:
    route: Annotated[str | None, _option("ID", "The route to call.")] = None
    identity: Annotated[str | None, _option("NAME", "Instead of a route: whoever holds this identity.")] = None
    session: Annotated[str | None, _option("ID", "Instead: this exact session.")] = None
    resumable: Annotated[bool, typer.Option("--resumable", help="Wait for that session while it is detached.")] = False
    launcher: Annotated[str | None, _option("NAME", "Instead: a session that this launcher starts.")] = None
    runnable: Annotated[str | None, _option("NAME", "Instead: this function of an embedding program.")] = None
    mob: Annotated[str | None, _option("NAME", "Instead: this mob, with --member, --flow or --helper.")] = None
    member: Annotated[str | None, _option("NAME", "That member of the mob.")] = None
    flow: Annotated[str | None, _option("NAME", "The least busy member that offers this flow.")] = None
    helper: Annotated[str | None, _option("LAUNCHER", "A session started for each run alone.")] = None
    path: Annotated[str | None, _option("PATH", "The path, with its query. Default /.", "--path")] = None
    every: Annotated[str | None, _option("DURATION", "A cadence, counted from the end of the last turn.")] = None
    cron: Annotated[str | None, _option("EXPRESSION", "A calendar: five fields, or @daily and the like.")] = None
    timezone: Annotated[str | None, _option("ZONE", "The calendar's IANA zone. Default UTC.")] = None
    at: Annotated[str | None, _option("MOMENT", "Once, at this RFC 3339 moment.")] = None
    after: Annotated[str | None, _option("DURATION", "Once, after this long.", "--in")] = None
    start_at: Annotated[str | None, _option("MOMENT", "No turn before this.")] = None
    end_at: Annotated[str | None, _option("MOMENT", "No turn after this.")] = None
    jitter: Annotated[str | None, _option("DURATION", "Put a calendar's turns back by a fixed part of this.")] = None
    method: Annotated[str | None, _option("VERB", "POST (default), PUT, PATCH or DELETE.", "--method", "-X")] = None
    role: Annotated[list[str] | None, _option("NAME", "A role that the call holds. Repeats.")] = None
    tenant: Annotated[str | None, _option("ID", "The organisation that it belongs to.")] = None
    header: Annotated[list[str] | None, _option("'Name: value'", "A header. Repeats.", "--header", "-H")] = None
    body: Annotated[str | None, _option("JSON", "The body: JSON, @FILE, or - for standard input.")] = None
    text: Annotated[str | None, _option("STRING", "The body as plain text: itself, @FILE or -.")] = None
    content_type: Annotated[str | None, _option("TYPE", "The body's type, instead of the default.")] = None
    meta: Annotated[list[str] | None, _option("KEY=VALUE", "Metadata to file it under. Repeats.")] = None
    description: Annotated[str | None, _option("TEXT", "What it is for.")] = None
    catch_up: Annotated[str | None, _option("DURATION", "Drop a turn later than this. Default 0: never.")] = None
    timeout: Annotated[str | None, _option("DURATION", "For the whole answer. Default 30s, at most 2m.")] = None
    overlap: Annotated[str | None, _option("POLICY", "skip (default), or allow for a calendar.")] = None
    on_missing_target: Annotated[str | None, _option("POLICY", "fail (default) or skip.")] = None
    paused: Annotated[bool | None, typer.Option("--paused/--no-paused", help="Hold its calls.")] = None
    file: Annotated[Path | None, _option("FILE", "The API's JSON, or -. Flags win over it.", "--file", "-f")] = None

    def target(self) -> Payload | None:
        return {name: getattr(self, name) for name in Target.__struct_fields__ if getattr(self, name)} or None

    def over(self, stored: Payload) -> Payload:
        """The stored fields, then the file's, then the flags."""
        return overlay(overlay(stored, self._from_file()), self._given())

    def _given(self) -> Payload:
        timings = {"--every": self.every, "--cron": self.cron, "--at": self.at, "--in": self.after}
        for exclusive in (timings, {"--body": self.body, "--text": self.text}):
            if len(flags := [flag for flag, value in exclusive.items() if value]) > 1:
                raise WrongUsage(f"{listed(flags, 'and')} are given together; keep one")
        given = {
            "routeId": self.route,
            "target": self.target(),
            "path": self.path,
            "every": self.every and inputs.iso_duration("--every", self.every),
            "cron": self.cron,
            "timezone": self.timezone,
            "at": inputs.from_now("--in", self.after) if self.after else self.at,
            "startAt": self.start_at and inputs.moment("--start-at", self.start_at),
            "endAt": self.end_at and inputs.moment("--end-at", self.end_at),
            "jitter": self.jitter and inputs.iso_duration("--jitter", self.jitter),
            "method": self.method,
            "roles": None if self.role is None else inputs.names(self.role),
            "tenantId": self.tenant,
            "headers": dict(inputs.pairs("--header", self.header, ":")) or None,
            "metadata": dict(inputs.pairs("--meta", self.meta)) or None,
            "body": self._body(),
            "contentType": self.content_type,
            "description": self.description,
            "catchUp": None if self.catch_up is None else _catch_up(self.catch_up),
            "timeout": self.timeout and inputs.iso_duration("--timeout", self.timeout),
            "overlap": self.overlap,
            "onMissingTarget": self.on_missing_target,
            "paused": self.paused,
        }
        return {name: value for name, value in given.items() if value is not None}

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


def unset(payload: Payload, name: str) -> None:
    """Removes a field, or with `meta.KEY` or `header.NAME` one of its entries."""
    kind, _, key = name.partition(".")
    if table := key and {"meta": "metadata", "header": "headers"}.get(kind):
        kept = {each: value for each, value in payload.get(table, {}).items() if key not in (each, each.lower())}
        if kept == payload.get(table, {}):
            raise Invalid(f"--unset: the schedule has no {name}; see meerkatctl schedule show")
        payload[table] = kept
    else:
        first, *rest = name.split("-")
        field = first + "".join(word.title() for word in rest)
        field = {"role": "roles", "tenant": "tenantId", "meta": "metadata", "header": "headers"}.get(field, field)
        with about("--unset"):
            payload.pop(
                check_choice(field, sorted(decoding.field_names(Draft) - {"name", "routeId", "target", "role"})), None
            )


def _typed_or_read(text: str) -> str:
    if text == "-" or text.startswith("@"):
        return read_text(Path(text.removeprefix("@")).expanduser())
    return text


def _catch_up(text: str) -> int:
    with about("--catch-up"):
        return durations.whole_seconds(text)
