"""Reads YAML as people leave it. A document that cannot be read spoils no other."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import look_alike, one_line

# A no-break space in an indent, or after a colon or a dash, is no error in YAML. It makes the line mean something else.
_MISLEADING_SPACE = re.compile(r"^[ -]*(?:[\w.-]+: *)?[\xa0\u2000-\u200b\u202f\u3000]", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    """Loads every scalar as text, so that 0755, 1:30, no and 2030-01-01 reach a command unchanged."""

    yaml_implicit_resolvers = {
        start: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_scalar(self, node: Any) -> str:
        """Joins the two escapes in which JSON writes an emoji."""
        return super().construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16")


_Loader.add_multi_constructor("!", lambda loader, tag, node: None)  # another tool's tag: its value is not known


def objects(text: str) -> Iterator[Any]:
    """Each document, or each item of a List. For a document that cannot be read, an `Invalid` that says why."""
    first_line = 1
    for part in re.split(r"(?m)^(?=---(?:\s|$))", text.replace("\r\n", "\n")):
        try:
            documents = _load(part, first_line)
        except Invalid as refusal:
            documents = [refusal]
        for document in documents:
            items = document if isinstance(document, list) else at(document, "items")
            yield from items if isinstance(items, list) else [document]
        first_line += part.count("\n")


def at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _load(part: str, first_line: int) -> list[Any]:
    if space := _MISLEADING_SPACE.search(part):
        line = first_line + part.count("\n", 0, space.end())
        raise Invalid(f"line {line}: {look_alike(space[0])}")
    if part.lstrip().startswith(("{", "[")):  # JSON may be indented with tabs, and has none in its strings
        part = part.replace("\t", " ")
    try:
        return [document for document in yaml.load_all(part, _Loader) if document is not None]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # Not the library's whole message: it quotes the line, which may hold a credential.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        place = f" at line {first_line + mark.line}" if mark else ""
        advice = _advice(part, part.split("\n")[mark.line] if mark else "")
        raise Invalid(f"not valid YAML{place}: {one_line(problem or type(error).__name__)}; {advice}") from None


def _advice(part: str, line: str) -> str:
    if "{{" in part:
        return "if it is a template, render it first, as with helm template"
    if re.match(r"\s*schedule:\s*[*@]", line):
        return "put the schedule in quotes"
    return "indent with spaces" if re.match(r" *\t", line) else look_alike(line) or "correct it there"
