"""Reads Kubernetes CronJobs."""

import re
from functools import partial
from typing import Any

import msgspec

from meerkatctl.core.errors import Invalid
from meerkatctl.core.schedules.overlay import Payload
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import quoted
from meerkatctl.manifests.importing import documents, scripts
from meerkatctl.manifests.importing.conversion import Conversion
from meerkatctl.manifests.importing.documents import at
from meerkatctl.manifests.importing.jobs import Job
from meerkatctl.manifests.importing.unknowns import OTHERS, Cause, assigned, check_size, unknown, value_of

_DEFAULT_RETRIES = 6


class _Object(msgspec.Struct, rename="camel"):
    """Only what is read of each object. Other fields are passed over, and any that is optional may be null."""


class _Variable(_Object):
    name: str
    value: str | None = None
    value_from: Any = None


class _Container(_Object):
    image: str | None = None
    command: list[str] | None = None
    args: list[str] | None = None
    env: list[_Variable] | None = None
    env_from: Any = None


class _HostAlias(_Object):
    ip: str
    hostnames: list[str] | None = None


class _Pod(_Object):
    containers: list[_Container]
    init_containers: list[Any] | None = None
    active_deadline_seconds: str | None = None
    host_aliases: list[_HostAlias] | None = None


class _PodTemplate(_Object):
    spec: _Pod


class _JobSpec(_Object):
    template: _PodTemplate
    backoff_limit: int | None = None
    active_deadline_seconds: int | None = None
    completions: int | None = None
    parallelism: int | None = None
    pod_failure_policy: Any = None


class _JobTemplate(_Object):
    spec: _JobSpec


class _Spec(_Object):
    schedule: str
    job_template: _JobTemplate
    time_zone: str | None = None
    suspend: str | None = None
    concurrency_policy: str | None = None
    starting_deadline_seconds: int | None = None


def read_cronjobs(text: str, timezone: str | None) -> Conversion:
    conversion = Conversion()
    for place, item in enumerate(documents.objects(text), 1):
        name = at(item, "metadata", "name")
        where = f"object {place}" + (f" {quoted(name)}" if isinstance(name, str) else "")
        conversion.add(where, partial(_read_object, item, timezone))
    return conversion


def _read_object(item: Any, timezone: str | None) -> tuple[Job, Payload]:
    if isinstance(item, Invalid):
        raise item
    if (kind := at(item, "kind")) != "CronJob":
        raise Invalid(f"it is a {quoted(kind)}, not a CronJob" if isinstance(kind, str) else "it has no kind")
    try:
        spec = msgspec.convert(at(item, "spec"), _Spec, strict=False)
        name, namespace = msgspec.convert(
            [at(item, "metadata", key) for key in ("name", "namespace")], list[str | None]
        )
    except msgspec.ValidationError as error:
        raise Invalid(f"its spec cannot be read ({error})") from None
    job = _job(spec.job_template.spec.template.spec, namespace or "")
    _limits_and_retries(spec.job_template.spec, job)
    return job, ({"name": name} if name else {}) | _timing(spec, timezone, job)


def _timing(spec: _Spec, timezone: str | None, job: Job) -> Payload:
    prefixed = re.fullmatch(r"(?:CRON_)?TZ=(\S+)\s+(.*)", spec.schedule.strip())
    expression = prefixed[2] if prefixed else spec.schedule
    if spec.concurrency_policy == "Replace":
        job.remarks.append(
            "Replace ended a run that was still going; here that run goes on, and the new turn is skipped"
        )
    if spec.starting_deadline_seconds == 0:
        job.remarks.append("its starting deadline of 0 let hardly any turn start; here every turn does")
    fields: Payload = {
        "catchUp": spec.starting_deadline_seconds,
        "paused": (spec.suspend or "").lower() in ("true", "yes", "on"),
    }
    if expression.startswith("@every "):
        job.remarks.append("its period now counts from the end of each call, and the first call is at once")
        fields["every"] = expression.removeprefix("@every ")
    else:
        fields["cron"] = _as_kubernetes_reads(expression)
        fields["timezone"] = spec.time_zone or (prefixed[1] if prefixed else timezone)
        fields["overlap"] = "allow" if spec.concurrency_policy in (None, "Allow") else None
    return {name: value for name, value in fields.items() if value}


def _as_kubernetes_reads(expression: str) -> str:
    fields = ["*" if text == "*/1" else text for text in expression.replace("?", "*").split()]
    if len(fields) != 5:
        return expression
    fields[4] = re.sub(r"(^|,)(\w+)/", r"\1\2-6/", fields[4])  # its week ends on Saturday
    if "*" not in (fields[2], fields[4]):  # either may match, even one with a step
        fields[2], fields[4] = fields[2].replace("*", "1-31"), fields[4].replace("*", "0-6")
    return " ".join(fields)


def _limits_and_retries(spec: _JobSpec, job: Job) -> None:
    if {spec.completions, spec.parallelism} - {None, 1}:
        raise Invalid("its completions or its parallelism is not 1, and a schedule makes one call a turn")
    for seconds in (spec.active_deadline_seconds, spec.template.spec.active_deadline_seconds):
        job.limit_time(str(seconds or 0))
    retries = _DEFAULT_RETRIES if spec.backoff_limit is None else spec.backoff_limit
    if retries > 0 and not job.hides_failure:
        job.attempts *= retries + 1
        job.retry = job.retry or {"backoff": "10s", "maxBackoff": "6m"}
        job.retry |= {"on": ["5xx"]} if job.fails_on_a_status else {}
    if spec.active_deadline_seconds and job.attempts > 1:
        job.retry.setdefault("within", durations.spell(spec.active_deadline_seconds * durations.SECOND))
    if spec.pod_failure_policy:
        job.remarks.append("its podFailurePolicy is dropped")


def _job(pod: _Pod, namespace: str) -> Job:
    if len(pod.containers) != 1 or pod.init_containers:
        raise Invalid("it does not run exactly one container")
    [container] = pod.containers
    variables: dict[str, str] = {}
    if container.env_from:
        variables[OTHERS] = unknown(OTHERS, Cause.CLUSTER, f"{namespace} {container.env_from}")
    for each in container.env or ():
        if each.value_from:
            variables[each.name] = unknown(each.name, Cause.CLUSTER, f"{namespace} {each.value_from}")
        else:
            variables[each.name] = assigned(each.name, _substituted(each.value or "", variables))
    words, size = [], 0
    for word in (container.command or []) + (container.args or []):
        words.append(_substituted(word, variables))
        check_size(size := size + len(words[-1]))
    takes_curls_options = "curl" in (container.image or "") and not container.command
    if takes_curls_options and not (words and scripts.could_be_a_command(words[0]) and "://" not in words[0]):
        words = ["curl", *words]
    job = scripts.read_words(words, variables)
    job.namespace = namespace
    for alias in pod.host_aliases or ():
        for name in alias.hostnames or ():
            job.host_aliases.setdefault(name.lower(), alias.ip)
    return job


def _substituted(word: str, variables: dict[str, str]) -> str:
    """Fills in $(NAME) and halves $$, as Kubernetes does before any shell. A name that it does not know stays."""
    size = 0

    def replacement(match: re.Match[str]) -> str:
        nonlocal size
        if (name := match[1]) is None:
            return "$"
        # A name in capitals may come from envFrom, or be one that Kubernetes sets for a Service.
        value = value_of(name, variables) if name in variables or name.isupper() else match[0]
        check_size(size := size + len(value))
        return value

    if re.search("[\x01\x02]", word):
        raise Invalid("it holds a control character")
    return re.sub(r"\$\$|\$\(([\w.-]+)\)", replacement, word)
