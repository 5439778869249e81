"""Reads the crons of a vercel.json."""

from functools import partial

import msgspec
from msgspec import Struct

from meerkatctl.core.errors import Invalid, Malformed
from meerkatctl.core.schedules.overlay import Payload
from meerkatctl.core.values import decoding
from meerkatctl.core.values.text import CONTROL, quoted
from meerkatctl.manifests.importing.conversion import Conversion
from meerkatctl.manifests.importing.formats import check_format
from meerkatctl.manifests.importing.jobs import Job


class _Cron(Struct):
    path: str
    schedule: str


def read_vercel(text: str, upstream: str) -> Conversion:
    conversion = Conversion()
    for number, entry in enumerate(_entries(text), 1):
        conversion.add(f"cron {number}", partial(_read_entry, entry, upstream))
    if conversion.schedules:
        conversion.remarks.append("the token is the project's CRON_SECRET; if it has none, remove setHeaders")
    return conversion


def _entries(text: str) -> list[msgspec.Raw]:
    try:
        project = decoding.fields_of(decoding.check_json(text.encode()))
        return msgspec.json.decode(project.get("crons", b"null"), type=list[msgspec.Raw] | None) or []
    except (Malformed, Invalid) as refusal:
        check_format(text, "vercel")
        raise Invalid(refusal.message) from None
    except msgspec.DecodeError:
        raise Invalid("crons: it is not a list; write each cron as an object in one") from None


def _read_entry(entry: msgspec.Raw, upstream: str) -> tuple[Job, Payload]:
    try:
        cron = msgspec.json.decode(entry, type=_Cron)
    except msgspec.DecodeError:
        raise Invalid("it needs a path and a schedule, both as text") from None
    if not cron.path.startswith("/") or CONTROL.search(cron.path):
        raise Invalid(f"{quoted(cron.path.partition('?')[0])} is not a path; begin it with /, on one line")
    # Handlers that share a path tell their crons apart by this header, and some look at the agent.
    headers = {"User-Agent": "vercel-cron/1.0", "X-Vercel-Cron-Schedule": cron.schedule}
    job = Job(upstream.rstrip("/") + cron.path, headers=headers, login=("Bearer", "CRON_SECRET"))
    return job, {"cron": cron.schedule, "timezone": "UTC", "overlap": "allow"}
