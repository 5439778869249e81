"""What an entry does: its one request, with that request's time limits and retries."""

import re
from dataclasses import dataclass, field
from typing import Any

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import quoted


@dataclass
class Job:
    url: str = ""
    method: str = "GET"
    headers: dict[str, str] = field(default_factory=dict)
    body: str = ""
    login: tuple[str, str] | None = None  # a scheme such as Basic, and what follows it
    time_limits: list[int] = field(default_factory=list)
    attempts: int = 1
    retry: dict[str, Any] = field(default_factory=dict)  # the rest of its policy
    jitter: int = 0  # the longest that it waits at random before it calls
    is_locked: bool = False  # against another run of itself
    fails_on_a_status: bool = False
    hides_failure: bool = False  # its exit code is some other command's
    namespace: str | None = None  # of a CronJob, where it may be empty
    host_aliases: dict[str, str] = field(default_factory=dict)  # an address for each name, in lower case
    remarks: list[str] = field(default_factory=list)

    def limit_time(self, text: str) -> None:
        """Adds a time limit, in seconds or with a unit. Zero is no limit."""
        if length := length_of(text):
            self.time_limits.append(length)

    def add_header(self, name: str, value: str) -> None:
        if self.header(name) is not None:
            raise Invalid(f"it sends the header {quoted(name)} twice, which a schedule cannot")
        self.headers[name] = value

    def header(self, name: str) -> str | None:
        return next((value for each, value in self.headers.items() if each.lower() == name.lower()), None)

    def pop_header(self, name: str) -> str | None:
        return next((self.headers.pop(each) for each in self.headers if each.lower() == name.lower()), None)


def length_of(text: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,8}(?:\.[0-9]{1,3})?)([smhd]?)", text)):
        raise Invalid("one of its lengths of time is not a plain number")
    return durations.parse(match[1] + (match[2] or "s"))


def count_of(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise Invalid("its number of tries is not a plain number")
    return int(text)
