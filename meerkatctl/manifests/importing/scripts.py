"""Finds the one curl or wget command in a script. Whatever else the script does is remarked on, or rules it out."""

import re
from contextlib import suppress
from posixpath import basename, join

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import quoted
from meerkatctl.manifests.importing import curl, shell, wget
from meerkatctl.manifests.importing.jobs import Job, length_of
from meerkatctl.manifests.importing.shell import ASSIGNMENT, Command, Variables
from meerkatctl.manifests.importing.unknowns import OTHERS, Cause, assigned, check_known, check_size, unknown

_CALLERS = {"curl": curl.read, "wget": wget.read}
_SHELLS = ("sh", "bash", "dash", "ash", "zsh")
# Each wrapper's options that take a value, and how many operands of its own come before the command.
_WRAPPERS = {
    "flock": (("-w", "--wait", "--timeout", "-E", "--conflict-exit-code"), 1),
    "timeout": (("-s", "--signal", "-k", "--kill-after"), 1),
    "nice": (("-n",), 0),
    "ionice": (("-c", "-n"), 0),
    "sudo": (("-u", "-g"), 0),
    **dict.fromkeys(("env", "exec", "nohup", "chronic", "cronic", "run-one", "time", "command", "busybox"), ((), 0)),
}
_QUIET = ("true", ":", "echo", "printf", "date", "logger")  # they never fail, and only write a log
_FILTERS = ("cat", "tee", "grep", "head", "tail", "jq", "ts")
_BUILT_IN = ("cd", "set", "exit", "export", "sleep", ".", "source", "test", "[", "[[")
_KEYWORDS = ("if", "for", "while", "until", "case", "{", "!", "function")
_RANDOM_SLEEP = re.compile(r"sleep(?:\$\(\(\$?RANDOM%|\$\(shuf(?:-n1)?-i[01]-)([0-9]{1,6})(?:-n1)?\)\)?([smh]?)")
_MAX_DEPTH = 10


class OtherProgram(Invalid):
    pass


def could_be_a_command(word: str) -> bool:
    return basename(word) in (*_CALLERS, *_SHELLS, *_WRAPPERS, *_QUIET, *_BUILT_IN) or bool(ASSIGNMENT.fullmatch(word))


def read_script(text: str, environment: Variables) -> Job:
    script = _Script(Job(), environment, depth=0)
    script.read(text)
    return script.job


def read_words(words: list[str], environment: Variables) -> Job:
    """Reads the job from a program and its arguments, which no shell expands."""
    script = _Script(Job(), environment, depth=0)
    script.call(words)
    return script.job


class _Script:
    def __init__(self, job: Job, environment: Variables, depth: int, *, stops_on_error: bool = False) -> None:
        self.job, self._depth, self._stops_on_error = job, depth, stops_on_error
        self._variables, self._exported = dict(environment), set(environment)
        self._has_called, self._previous, self._folder = False, "", ""

    def read(self, text: str) -> None:
        for command in shell.commands(text):
            self._take(command)
        if not self._has_called:
            raise Invalid("it makes no call")

    def call(self, words: list[str]) -> None:
        """Reads a curl or wget command, looking through wrappers such as flock, timeout and sh -c."""
        environment = {name: value for name, value in self._variables.items() if name in self._exported}
        while words and self._depth < _MAX_DEPTH:
            program, *rest = words
            if assignment := ASSIGNMENT.fullmatch(program):
                environment[assignment[1]], words = assigned(assignment[1], assignment[2]), rest
            elif (name := basename(check_known("command", program))) in _CALLERS:
                self._request(name, rest, environment)
                return
            elif name in _SHELLS or program in ("-c", "--command"):
                self._in_a_shell(words, environment)
                return
            elif name in _WRAPPERS:
                words = self._unwrapped(name, rest)
            else:
                raise OtherProgram(f"it runs {quoted(name)}, not curl or wget")
        raise Invalid("it makes no call")

    def _take(self, command: Command) -> None:
        words = self._expanded(command.words)
        name = "export" if all(map(ASSIGNMENT.fullmatch, words)) else basename(words[0])
        if command.before == "a&b":
            cut = "an & outside quotes ends its URL there, so cron never sent the rest"
            if name != "export":
                raise Invalid(f"{cut}; put the URL in quotes")
            self.job.remarks.append(f"{cut}, and neither does this")
        if self._has_called and command.before != "&&" and not (self._stops_on_error and command.before == ";"):
            self.job.hides_failure = not (name == "exit" and words[1:] != ["0"])
        if name in _KEYWORDS:
            raise Invalid(f"it has a loop, a block or a condition ({name}), which a schedule cannot")
        if name in _BUILT_IN:
            self._built_in(name, words, command)
        elif name not in _QUIET and not (name in _FILTERS and command.before == "|"):
            if command.before == "||" and self._previous != "cd" and not self._has_called:
                raise Invalid("it calls only if the command before it fails")
            self.call(words)
            self._has_called = True
        self._previous = name

    def _expanded(self, written: list[str]) -> list[str]:
        words: list[str] = []
        size, is_assigning = 0, True
        for word in written:
            is_assigning = (is_assigning or written[0] == "export") and bool(ASSIGNMENT.match(word))
            fields = shell.expand(word, self._variables, splits=not is_assigning)
            check_size(size := size + sum(map(len, fields)))
            words += fields
        return words

    def _built_in(self, name: str, words: list[str], command: Command) -> None:
        if name == "export":
            self._assign(words)
        elif self._has_called:
            return
        elif name == "set":
            self._stops_on_error |= any(re.fullmatch(r"-[a-z]*e[a-z]*|errexit", word) for word in words)
        elif name == "cd":
            self._change_folder(words, command)
        elif name == "sleep":
            self._sleep(words, command)
        elif name in (".", "source"):
            self._source(words)
        elif name in ("test", "[", "[["):
            raise Invalid("it calls only if a test passes; for a day such as the first Monday, cron here takes MON#1")
        elif name == "exit" and not (command.before == "||" and self._previous == "cd"):
            raise Invalid("it may exit before it calls")

    def _change_folder(self, words: list[str], command: Command) -> None:
        self._folder = join(self._folder, words[-1])
        is_a_guard = command.after in ("&&", "||") or self._stops_on_error
        if is_a_guard:
            self.job.remarks.append("it called only if its cd succeeded; that condition is dropped, so it always calls")

    def _sleep(self, words: list[str], command: Command) -> None:
        if longest := _RANDOM_SLEEP.fullmatch("".join(command.words).replace(" ", "")):
            self.job.jitter += length_of(longest[1] + longest[2])
        else:
            self.job.remarks.append(f"its delay of {_delay(words)} is dropped, so it calls on the minute; see jitter")

    def _source(self, words: list[str]) -> None:
        """Marks every variable as unknown, since a sourced file may set or change any."""
        file = join(self._folder, " ".join(words[1:]))
        known = {OTHERS: ""} | self._variables
        self._variables = {name: unknown(name, Cause.SOURCED, file + value) for name, value in known.items()}
        self._exported.add(OTHERS)
        self.job.remarks.append("it first ran a file of shell commands, which is dropped")

    def _assign(self, words: list[str]) -> None:
        for word in words:
            if assignment := ASSIGNMENT.fullmatch(word):
                self._variables[assignment[1]] = assigned(assignment[1], assignment[2])
        if words[:1] == ["export"]:
            self._exported.update(word.partition("=")[0] for word in words[1:])

    def _request(self, program: str, arguments: list[str], environment: Variables) -> None:
        if self.job.url:
            raise Invalid("it makes several calls; give each its own schedule")
        _CALLERS[program](arguments, self.job)
        if any(
            value and name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name, value in environment.items()
        ):
            self.job.remarks.append("it had a proxy in its variables, and the daemon calls directly")

    def _in_a_shell(self, words: list[str], environment: Variables) -> None:
        for place, word in enumerate(words[:-1]):
            if re.fullmatch(r"-[a-z]*c[a-z]*|--command", word):
                stops = any(re.fullmatch(r"-[a-z]*e[a-z]*", flag) for flag in words[: place + 1])
                text = next((each for each in words[place + 1 :] if each != "--"), "")
                _Script(self.job, environment, self._depth + 1, stops_on_error=stops).read(text)
                return
        raise Invalid("it runs a script, not curl or wget")

    def _unwrapped(self, name: str, rest: list[str]) -> list[str]:
        valued, operands = _WRAPPERS[name]
        start = 0
        while start < len(rest) and rest[start].startswith("-"):
            if name == "env":
                raise Invalid("it changes its variables with an option of env")
            start += 2 if rest[start] in valued else 1
        if name == "timeout" and rest[start:]:
            self.job.limit_time(rest[start])
        if name in ("flock", "run-one"):
            self.job.is_locked = True
            self.job.remarks.append(
                f"its lock ({name}) now skips a turn while its own last one runs, and bars no other job"
            )
        return rest[start + operands :]


def _delay(words: list[str]) -> str:
    with suppress(Invalid):
        return durations.spell(sum(map(length_of, words[1:])))
    return "a length that it works out"
