"""Reads a shell line into commands, with their words as sh would give them to a program."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import look_alike
from meerkatctl.manifests.importing.unknowns import COMPUTED, Cause, check_size, unknown, value_of

Variables = Mapping[str, str]
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)

# Each possessive group is atomic too. Before 3.11.5, Python skips text where another kind matches in part.
_SUBSTITUTION = r"\$\((?>[^()]|\([^()]*+\))*+\)|`[^`]*+`|\$\{[^}]*+\}"
_DOUBLE_QUOTED = rf'"(?>{_SUBSTITUTION}|\\.|[^"\\])*+"'
_WORD = rf"""(?>'[^']*+'|{_DOUBLE_QUOTED}|{_SUBSTITUTION}|\\.|[^ \t\n;&|<>()'"\\])++"""
_TOKEN = re.compile(
    rf"""(?P<blank>[ \t]+|\\\n|\#[^\n]*)
        |(?P<redirection>[0-9&]?(?:>&[0-9-]|>>?[ \t]*{_WORD})|<[ \t]*/dev/null)
        |(?P<operator>&&|\|\||[;|&<()\n])
        |(?P<word>{_WORD})""",
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = rf"{_SUBSTITUTION}|\$[A-Za-z_][A-Za-z0-9_]*|\$[0-9$?!#@*-]"
_PIECE = re.compile(rf"""\$?'[^']*'|{_DOUBLE_QUOTED}|{_EXPANSION}|\\.|[^'"\\$`]+|.""", re.DOTALL)
_IN_QUOTES = re.compile(rf"""\\[$`"\\\n]|{_EXPANSION}""")
_HAS_NO_EFFECT = re.compile(r"\$\(\(.*\)\)|(\$\(|`) *(/usr)?(/bin/)?(date|hostname|whoami|shuf|expr)\b[^;&|$`]*[)`]")
_BRACES = re.compile(r"\{[^{}]*(,|\.\.)[^{}]*\}")


class Command(NamedTuple):
    before: str  # the operator that leads to it
    words: list[str]  # as they are written
    after: str


def commands(line: str) -> Iterator[Command]:
    words: list[str] = []
    position, before = 0, ";"
    while position < len(line):
        token = _TOKEN.match(line, position)
        if token is None:
            raise Invalid("a quotation mark is not closed, or the command is cut short")
        position = token.end()
        if token["word"]:
            words.append(token["word"])
        elif token["redirection"]:
            expand(token["redirection"], {})  # it too may run a program
        elif (operator := token["operator"]) == "<":
            raise Invalid("it reads a file, which a schedule cannot")
        elif operator and operator not in "()":
            is_in_a_word = (
                operator == "&" and words and line[token.start() - 1] != " " and line[position:][:1].isalnum()
            )
            operator = "a&b" if is_in_a_word else operator.replace("\n", ";")
            if words:
                yield Command(before, words, operator)
                words, before = [], operator
    if words:
        yield Command(before, words, ";")


def expand(word: str, variables: Variables, *, splits: bool = True) -> list[str]:
    """Expands a word's variables and removes its quotes. An unquoted variable may make it several words, or none."""
    fields: list[str | None] = [None]
    size, unquoted = 0, ""
    for piece in _PIECE.findall(word):
        if piece[0] in "$`" and len(piece) > 1 and splits:
            first, *others = re.split("[ \t\n]+", value := _value(piece, variables))
            fields[-1] = (fields[-1] or "") + first if first else fields[-1]
            fields += [each or None for each in others]
        else:
            fields[-1] = (fields[-1] or "") + (value := _text(piece, variables))
            unquoted += piece if piece[0] not in "'\"\\$`" else "_"
        check_size(size := size + len(value))
    if cause := look_alike(unquoted):
        raise Invalid(cause)
    if splits and (unquoted.startswith(("*", "~")) or _BRACES.search(unquoted)):
        # It depends on the files, or on which shell.
        return [unknown("HOME", Cause.UNSET) if unquoted[0] == "~" else COMPUTED]
    return [field for field in fields if field is not None]


def _text(piece: str, variables: Variables) -> str:
    size = 0

    def replacement(match: re.Match[str]) -> str:
        nonlocal size
        value = match[0][1:].strip("\n") if match[0][0] == "\\" else _value(match[0], variables)
        check_size(size := size + len(value))
        return value

    match piece[0]:
        case "'":
            return piece[1:-1]
        case '"':
            return _IN_QUOTES.sub(replacement, piece[1:-1])
        case "\\":
            return piece[1:].strip("\n")
        case "$" | "`" if len(piece) > 1:
            return _value(piece, variables)
    return piece


def _value(expansion: str, variables: Variables) -> str:
    if expansion.startswith(("$(", "`")) and not _HAS_NO_EFFECT.fullmatch(expansion):
        raise Invalid("it works out a value as it runs, with a program in $(...) or backquotes")
    named = re.fullmatch(r"\$(\w+|[$?!#@*-])|\$\{(\w+)(:?[-?=].*)?\}", expansion, re.ASCII | re.DOTALL)
    if not named or (name := named[1] or named[2]) == "RANDOM":
        return COMPUTED
    value = value_of(name, variables)
    return COMPUTED if named[3] and not value else value
