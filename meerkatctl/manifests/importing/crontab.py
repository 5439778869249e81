"""Reads a crontab, a user's or the system's."""

import re
from collections.abc import Iterator
from functools import partial

from meerkatctl.core.errors import Invalid
from meerkatctl.core.schedules.overlay import Payload
from meerkatctl.core.timing import cron
from meerkatctl.core.values.text import CONTROL, look_alike, quoted
from meerkatctl.manifests.importing import scripts
from meerkatctl.manifests.importing.conversion import Conversion
from meerkatctl.manifests.importing.jobs import Job, length_of
from meerkatctl.manifests.importing.shell import Variables
from meerkatctl.manifests.importing.unknowns import assigned

_VARIABLE = re.compile(r"([A-Za-z_]\w*)\s*=\s*(.*)", re.ASCII)
_ENTRY = re.compile(r"(@\w+|[0-9*][!-~]*(?:\s+[!-~]+){4})\s+(.+)", re.ASCII)
_USER = re.compile(r"[a-z_][a-z0-9_.-]*\s+(\S.*)", re.ASCII)


def read_crontab(text: str, timezone: str | None) -> Conversion:
    conversion, variables = Conversion(), dict[str, str]()
    for number, line in _lines(text):
        where = f"line {number}"
        if CONTROL.search(line.replace("\t", " ")):
            conversion.leave_out(where, "it holds a control character")
        elif variable := _VARIABLE.fullmatch(line):
            value = variable[2]
            is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
            variables[variable[1]] = assigned(variable[1], value[1:-1] if is_quoted else value)
            _check_zones_agree(where, variables.get("CRON_TZ"), timezone)
        elif line.endswith("\\"):
            conversion.leave_out(where, "it ends in a backslash, and cron does not continue lines; join them")
        elif entry := _ENTRY.fullmatch(line):
            conversion.add(where, partial(_read_entry, entry[1].split(), entry[2], variables, timezone))
        else:
            conversion.leave_out(
                where, look_alike(line) or "it is neither a variable nor five time fields with a command"
            )
    return conversion


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields the numbered lines, without comments or those that were meant to continue the line before."""
    continues = False
    for number, written in enumerate(re.split("\r\n|\r|\n", text), 1):
        line = written.strip(" \t")
        if line.strip() and not line.startswith("#") and not (continues and not _ENTRY.fullmatch(line)):
            yield number, line
        continues = line.endswith("\\") and not line.startswith("#")


def _check_zones_agree(where: str, written: str | None, given: str | None) -> None:
    if written and given and written != given:
        raise Invalid(
            f"{where}: CRON_TZ says {quoted(written)} and --timezone says {quoted(given)}, which is ambiguous, since "
            "only some crons obey CRON_TZ. For Debian's or busybox's, delete that line; for cronie, leave out "
            f"--timezone, and put CRON_TZ={given} above any earlier entries"
        )


def _read_entry(times: list[str], command: str, variables: Variables, timezone: str | None) -> tuple[Job, Payload]:
    _check_times(times)
    job = _job(command, variables)
    fields: Payload = {"cron": " ".join(times)}
    if zone := variables.get("CRON_TZ") or timezone:
        fields["timezone"] = zone
    if variables.get("CRON_TZ"):
        job.remarks.append(
            f"its zone is {zone}, from CRON_TZ, as cronie reads it; Debian's cron and busybox ignore that and use "
            "their machine's zone"
        )
    if not job.is_locked:
        fields["overlap"] = "allow"
    if "TZ" in variables and not zone:
        job.remarks.append("TZ sets the zone of a command, not of its times, so it is passed over; see --timezone")
    job.jitter += length_of(f"{variables.get('RANDOM_DELAY') or 0}m")
    return job, fields


def _check_times(times: list[str]) -> None:
    if any(re.search(r"(^|,)\w+/", text) for text in times):
        raise Invalid("a step without a range, as 5/15, is refused by some crons and read by others; write 5-59/15")
    days = [text for text in times[2::2] if text not in ("*", "*/1")]
    if len(days) == 2 and any(text.startswith("*") for text in days):
        flags = cron.to_match_both_days(times)
        advice = f"create it with {flags}" if flags else "here either is enough"
        raise Invalid(f"cron wants both of its day fields to match, since one begins with *; {advice}")


def _job(command: str, variables: Variables) -> Job:
    if re.search(r"(?<!\\)%", re.split(r"\s#", command)[0]):
        raise Invalid(r"cron ends a command at a bare %, so it does not run as it reads; write \%")
    command = command.replace(r"\%", "%")
    # A system crontab names a user first. Only the command after it can tell a user from a program.
    after_user = _USER.fullmatch(command)
    try:
        return scripts.read_script(command, variables)
    except scripts.OtherProgram:
        is_a_user = command.startswith(("root", "www-data", "apache", "nobody"))
        if not after_user or not (is_a_user or scripts.could_be_a_command(after_user[1].split()[0].lstrip("("))):
            raise
        return scripts.read_script(after_user[1], variables)
