"""Reads Kubernetes CronJobs from YAML: one document or several, or a List."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import yaml

from meerkatctl.core.errors import Invalid
from meerkatctl.core.schedules.overlay import Payload
from meerkatctl.core.values.text import one_line, quoted
from meerkatctl.manifests.importing import shell
from meerkatctl.manifests.importing.conversion import Conversion


class _Object(msgspec.Struct, rename="camel"):
    """Only what is read of each object. Other fields are passed over."""


class _Variable(_Object):
    name: str
    value: str | int | None = None


class _Container(_Object):
    image: str = ""
    command: list[str | int] = []
    args: list[str | int] = []
    env: list[_Variable] = []


class _Pod(_Object):
    containers: list[_Container]
    init_containers: list[Any] = []


class _Spec(_Object):
    schedule: str
    job_template: dict[str, Any]
    time_zone: str | None = None
    suspend: bool = False
    concurrency_policy: str | None = None
    starting_deadline_seconds: int | None = None


def read_cronjobs(text: str, timezone: str | None) -> Conversion:
    conversion = Conversion()
    for place, item in enumerate(_objects(text), 1):
        kind, name = _at(item, "kind"), _at(item, "metadata", "name")
        where = f"object {place}" + (f" {quoted(name)}" if isinstance(name, str) else "")
        if kind != "CronJob":
            conversion.leave_out(
                where, f"it is a {quoted(kind)}, not a CronJob" if isinstance(kind, str) else "it has no kind"
            )
            continue
        try:
            spec = msgspec.convert(_at(item, "spec"), _Spec)
            pod = msgspec.convert(_at(spec.job_template, "spec", "template", "spec"), _Pod)
        except msgspec.ValidationError as error:
            conversion.leave_out(where, f"its spec cannot be read ({error})")
        else:
            named = {"name": name} if isinstance(name, str) else {}
            conversion.add(where, named | _timing(spec, timezone), partial(_request, pod))
    return conversion


def _objects(text: str) -> Iterator[Any]:
    try:
        documents = [document for document in yaml.safe_load_all(text) if document is not None]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # Not the library's whole message: it quotes the line, which may hold a credential.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise Invalid(f"not valid YAML{place}: {one_line(problem or type(error).__name__)}; correct it there") from None
    for document in documents:
        items = _at(document, "items")
        yield from items if isinstance(items, list) else [document]


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _timing(spec: _Spec, timezone: str | None) -> Payload:
    prefixed = re.fullmatch(r"(?:CRON_)?TZ=(\S+)\s+(.*)", spec.schedule.strip())
    fields = {
        "cron": (prefixed[2] if prefixed else spec.schedule).replace("?", "*"),  # Kubernetes reads ? as *
        "timezone": spec.time_zone or (prefixed[1] if prefixed else timezone),
        "overlap": "allow" if spec.concurrency_policy in (None, "Allow") else None,
        "catchUp": spec.starting_deadline_seconds,
        "paused": spec.suspend,
    }
    return {name: value for name, value in fields.items() if value}


def _request(pod: _Pod) -> list[str]:
    if len(pod.containers) != 1 or pod.init_containers:
        raise Invalid("it does not run exactly one container")
    [container] = pod.containers
    variables = dict(
        shell.assigned(each.name, shell.unresolved(each.name) if each.value is None else str(each.value))
        for each in container.env
    )
    words = [_substituted(str(word), variables) for word in container.command + container.args]
    takes_curls_options = "curl" in container.image and not container.command
    if takes_curls_options and not (words and shell.could_be_a_command(words[0]) and "://" not in words[0]):
        words = ["curl", *words]
    return shell.request_in_words(words, variables)


def _substituted(word: str, variables: shell.Variables) -> str:
    """Kubernetes puts in a variable written as $(NAME) before any shell sees it."""
    return re.sub(r"\$\(([A-Z_][A-Z0-9_]*)\)", lambda match: variables.get(match[1], shell.unresolved(match[1])), word)
