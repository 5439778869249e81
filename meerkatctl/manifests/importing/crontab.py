"""Reads a crontab, a user's or the system's."""

import re
from functools import partial

from meerkatctl.core.errors import Invalid
from meerkatctl.manifests.importing import shell
from meerkatctl.manifests.importing.conversion import Conversion

_VARIABLE = re.compile(r"([A-Za-z_]\w*)\s*=\s*(.*)")
_ENTRY = re.compile(r"(@\w+|[0-9*]\S*(?:\s+\S+){4})\s+(.+)")
_USER = re.compile(r"[a-z_][a-z0-9_.-]*\s+(\S.*)")


def read_crontab(text: str, timezone: str | None) -> Conversion:
    conversion, variables = Conversion(), dict[str, str]()
    for number, line in enumerate(map(str.strip, re.split("\r\n|\r|\n", text)), 1):
        if not line or line.startswith("#"):
            continue
        if variable := _VARIABLE.fullmatch(line):
            value = variable[2]
            is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
            variables.update([shell.assigned(variable[1], value[1:-1] if is_quoted else value)])
        elif entry := _ENTRY.fullmatch(line):
            zone = variables.get("CRON_TZ") or timezone
            fields = {"cron": " ".join(entry[1].split())} | ({"timezone": zone} if zone else {})
            conversion.add(f"line {number}", fields, partial(_request, entry[2], variables))
        else:
            conversion.leave_out(f"line {number}", "it is neither a variable nor five time fields with a command")
    return conversion


def _request(command: str, variables: shell.Variables) -> list[str]:
    if re.search(r"(?<!\\)%", re.split(r"\s#", command)[0]):
        raise Invalid(r"cron ends a command at a bare %, so it does not run as it reads; write \%")
    command = command.replace(r"\%", "%")
    try:
        return shell.request_in_line(command, variables)
    except shell.OtherProgram:
        # A system crontab names a user first. Only the command after it can tell a user from a program.
        after_user = _USER.fullmatch(command)
        if not after_user or not (command.startswith("root") or shell.could_be_a_command(after_user[1].split()[0])):
            raise
        return shell.request_in_line(after_user[1], variables)
