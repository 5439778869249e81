"""Finds the one curl or wget command in a shell line. Whatever else the line does is a reason to leave it."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from posixpath import basename

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import quoted

# A variable whose value is unknown or secret stands in a word as its name between these.
OPEN, CLOSE = "\x01", "\x02"
UNRESOLVED = re.compile(f"{OPEN}(\\w+){CLOSE}")
Variables = Mapping[str, str]

_TOKEN = re.compile(
    r"""\s*(?:(?P<comment>\#[^\n]*)
        |(?P<redirection>[0-9&]?(?:>&[0-9-]|>>?\s*(?:"[^"]*"|\$\([^)]*\)|`[^`]*`|[^\s;&|])+|<\s*/dev/null))
        |(?P<operator>&&|\|\||[;|&<()])
        |(?P<word>(?:'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^)]*\)|\\.|[^\s;&|<>()'"\\])+))""",
    re.VERBOSE | re.DOTALL,
)
_PIECE = re.compile(r"""'[^']*'|\\.|"(?:[^"\\]|\\.)*"|[^'"\\]+""", re.DOTALL)
_EXPANSION = re.compile(r"""\\([$`"\\])|\$\{(\w+)\}|\$([A-Za-z_]\w*)|(\$[({]|`)""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SHELLS = ("sh", "bash", "dash", "ash", "zsh")
# Each wrapper's options that take a value, and how many operands of its own come before the command.
_WRAPPERS = {
    "flock": (("-w", "--wait", "--timeout", "-E", "--conflict-exit-code"), 1),
    "timeout": (("-s", "--signal", "-k", "--kill-after"), 1),
    "nice": (("-n",), 0),
    "ionice": (("-c", "-n"), 0),
    "sudo": (("-u", "-g"), 0),
    **dict.fromkeys(("env", "exec", "nohup", "chronic", "cronic", "run-one", "time", "command"), ((), 0)),
}
_HARMLESS = ("cd", "set", "true", ":", "exit", "logger", "echo")


class OtherProgram(Invalid):
    pass


def could_be_a_command(word: str) -> bool:
    return basename(word) in ("curl", "wget", *_SHELLS, *_WRAPPERS, *_HARMLESS) or bool(_ASSIGNMENT.fullmatch(word))


def request_in_line(line: str, variables: Variables, depth: int = 0) -> list[str]:
    variables, requests = dict(variables), []
    for words in _commands(line.replace("\\\n", ""), variables):
        if words[0] == "export" or all(map(_ASSIGNMENT.fullmatch, words)):
            variables.update(assigned(match[1], match[2]) for match in map(_ASSIGNMENT.fullmatch, words) if match)
        elif basename(words[0]) not in _HARMLESS:
            requests.append(request_in_words(words, variables, depth))
    if len(requests) != 1:
        raise Invalid("it makes several calls; give each its own schedule" if requests else "it makes no call")
    return requests[0]


def request_in_words(words: list[str], variables: Variables, depth: int = 0) -> list[str]:
    """The curl or wget command inside any wrappers."""
    while words and depth < 10:
        program, *rest = words
        name = basename(program)
        if name in ("curl", "wget"):
            return [name, *rest]
        if _ASSIGNMENT.fullmatch(program):
            words = rest
        elif name in _SHELLS or program in ("-c", "--command"):
            script = next((after for flag, after in pairwise(words) if re.fullmatch(r"-[a-z]*c|--command", flag)), None)
            if script is None:
                raise Invalid("it runs a script, not curl or wget")
            return request_in_line(script, variables, depth + 1)
        elif name in _WRAPPERS:
            valued, operands = _WRAPPERS[name]
            while rest and rest[0].startswith("-"):
                rest = rest[2 if rest[0] in valued else 1 :]
            words = rest[operands:]
        else:
            raise OtherProgram(f"it runs {quoted(name.strip(OPEN + CLOSE))}, not curl or wget")
    raise Invalid("it makes no call")


def assigned(name: str, value: str) -> tuple[str, str]:
    """A variable that is named like a credential keeps its value to itself."""
    return name, unresolved(name) if is_credential(name) else value


def unresolved(name: str) -> str:
    return f"{OPEN}{name}{CLOSE}"


def is_credential(name: str) -> bool:
    return re.search("auth|key|token|secret|cookie|passw|pwd|signature", name, re.IGNORECASE) is not None


def _commands(line: str, variables: Variables) -> Iterator[list[str]]:
    """Lazily, so that a variable set by one command is known to the next."""
    words: list[str] = []
    position, line = 0, line.strip()
    while position < len(line):
        token = _TOKEN.match(line, position)
        if token is None:
            raise Invalid("a quotation mark is not closed")
        if token["operator"] == "<":
            raise Invalid("it reads a file, which a schedule cannot")
        if words and (token["operator"] or "\n" in line[position : token.start(token.lastgroup or 0)]):
            yield words
            words = []
        if token["word"]:
            words.append("".join(_expanded(piece, variables) for piece in _PIECE.findall(token["word"])))
        position = token.end()
    if words:
        yield words


def _expanded(piece: str, variables: Variables) -> str:
    def replacement(match: re.Match[str]) -> str:
        if match[4]:
            raise Invalid("it works out a value as it runs, with $(...), ${...} or backquotes")
        name = match[2] or match[3]
        return match[1] or variables.get(name, unresolved(name))

    if piece[0] in "'\\":
        return piece[1:-1] if piece[0] == "'" else piece[1:]
    return _EXPANSION.sub(replacement, piece[1:-1] if piece[0] == '"' else piece)
