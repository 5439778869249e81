"""Plans an apply: what it takes for the schedules in a scope to be the ones wanted."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from meerkatctl.core import lifecycle
from meerkatctl.core.access.reach import Reach
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import Conflict, Invalid, Problems, Refusal, TooLarge, about, problems_of
from meerkatctl.core.explaining import why
from meerkatctl.core.routing import credentials
from meerkatctl.core.schedules.checks import CheckedDraft, read_schedule
from meerkatctl.core.schedules.differences import differences
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.metadata import check_metadata, check_metadata_key, stamped
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.values import decoding, durations, moments
from meerkatctl.core.values.durations import DAY
from meerkatctl.core.values.text import check_count, counted, quoted
from meerkatctl.manifests.plans import ApplyRequest, Plan, PlanItem

MAX_ENTRIES = 250_000
_MAX_PROBLEMS = 10_000
_MAX_PART = 2 * 1024 * 1024  # bytes of one entry, and of all that stands beside the entries


@dataclass
class Steps:
    """A plan, with what is to be written for each item of its `create` and `update`."""

    plan: Plan = field(default_factory=Plan)
    creations: list[Schedule] = field(default_factory=list)
    updates: list[CheckedDraft] = field(default_factory=list)


class Situation(NamedTuple):
    """What a request is planned against."""

    in_scope: Iterable[Schedule]
    pruned: Iterable[Schedule]  # in the trash by a prune of this scope, oldest first. Read only if something is new
    actor: str
    may_write: bool  # a viewer can only plan
    reach: Reach
    configuration: Configuration
    min_every: int
    now: int
    new_id: Callable[[], str]


class _Envelope(Struct):
    schedules: Raw = Raw(b"[]")


def read_request(data: bytes) -> ApplyRequest:
    document = decoding.check_syntax(data)
    if len(document) > _MAX_PART:
        _check_sizes(document)
    request = decoding.read_fields(
        decoding.fields_of(document), ApplyRequest, {"scope": check_scope, "key": check_metadata_key}
    )
    with about("schedules"):
        check_count(len(request.schedules), MAX_ENTRIES)
    if request.max_delete is not None and request.max_delete < 0:
        raise Invalid("maxDelete: give 0 or more", "maxDelete")
    if (request.assume_routes or request.assume_tenants) and not request.dry_run:
        raise Invalid("dryRun: only a dry run can assume routes or organisations; make them first", "dryRun")
    if request.prune and not request.schedules and not request.allow_empty:
        raise Invalid(
            "an empty list with prune would delete everything in the scope; if that is meant, add allowEmpty "
            "(--allow-empty)",
            "allowEmpty",
        )
    return request


def _check_sizes(document: bytes) -> None:
    """Before anything is built from it: small values cost many times their size once they are objects."""
    try:
        entries = msgspec.json.decode(document, type=_Envelope).schedules
    except msgspec.DecodeError:
        raise Invalid("expected an object with scope and schedules") from None
    if len(document) - len(entries) > _MAX_PART:
        raise TooLarge("the fields beside schedules hold over 2 MiB; send less")
    with about("schedules"):
        decoding.check_object_count(entries, MAX_ENTRIES)


def _entry_fields(raw: Raw) -> decoding.Fields:
    if len(raw) > _MAX_PART:
        raise Invalid("it is over 2 MiB; send a reference to the data instead")
    return decoding.fields_of(decoding.check_depth(bytes(raw)))


def check_scope(scope: dict[str, str]) -> dict[str, str]:
    if not scope:
        raise Invalid('it is empty; give the metadata that files these schedules, such as [scope] svc = "stations"')
    return check_metadata(scope)


def read_entries(
    request: ApplyRequest, min_every: int, check: Callable[[Spec], None] = lambda spec: None
) -> dict[str, CheckedDraft]:
    """The entries by identity, stamped with the scope. A refusal names every bad one."""
    entries: dict[str, CheckedDraft] = {}
    problems: list[Refusal] = []
    for place, raw in enumerate(request.schedules):
        try:
            draft = read_schedule(_entry_fields(raw), min_every)
            spec = replace(draft.spec, metadata=stamped(draft.spec.metadata, request.scope, "scope"))
            identity = _identity(spec, request.key)
            if identity is None:
                raise Invalid(f"metadata: it lacks {request.key}, which key names; give it a value")
            if identity in entries:
                what = f"metadata: {request.key}" if request.key else "name:"
                raise Invalid(f"{what} {quoted(identity)} is also an earlier entry's; each needs its own")
            entries[identity] = draft._replace(spec=spec)
            check(spec)
        except Refusal as refusal:
            problems += _of_entry(place, raw, refusal)
            if len(problems) >= _MAX_PROBLEMS:
                raise Problems([*problems, Invalid("later entries were not checked; correct these first")]) from None
    if problems:
        raise Problems(problems)
    return entries


def plan(request: ApplyRequest, situation: Situation) -> Steps:
    reach, configuration = situation.reach, situation.configuration

    def check(spec: Spec) -> None:
        configuration.check_writable(spec, reach, request.assume_routes, request.assume_tenants)

    wanted, steps = read_entries(request, situation.min_every, check), Steps()
    matched: dict[str, str] = {}
    for schedule in situation.in_scope:
        spec = schedule.spec
        identity = _identity(spec, request.key)
        if not reach.holds(spec):
            if identity in wanted:
                raise Conflict(f"{quoted(identity)} is held by a schedule out of this token's reach; use another")
            continue
        if identity is not None and (first := matched.setdefault(identity, schedule.id)) != schedule.id:
            raise Conflict(f"{first} and {schedule.id} both stand for {quoted(identity)}; delete one of them")
        if identity in wanted:
            _plan_update(steps, schedule, wanted[identity].counted_from(schedule.created_at))
        elif request.prune:
            steps.plan.delete.append(_deletion(schedule, situation))
    new = {identity: written for identity, written in wanted.items() if identity not in matched}
    pruned = _restorable(situation, request.key, new) if new else {}
    for identity, written in new.items():
        _plan_creation(steps, written, pruned.get(identity), situation)
    check_deletions(steps.plan, request.max_delete)
    for item in steps.plan.create + steps.plan.update:
        item.changes = credentials.hidden_changes(item.changes)
    specs = [each.spec for each in steps.creations] + [each.spec for each in steps.updates]
    for item, spec in zip(steps.plan.create + steps.plan.update, specs, strict=True):
        if spec.route_id not in request.assume_routes and spec.tenant_id not in request.assume_tenants:
            item.warnings += why.obstacles(spec, configuration)
    return steps


def check_deletions(plan: Plan, limit: int | None) -> None:
    if limit is not None and len(plan.delete) > limit:
        doomed = counted(len(plan.delete), "schedule")
        raise Invalid(f"this would delete {doomed}, more than maxDelete ({limit}); check the diff", "maxDelete")


def _plan_update(steps: Steps, schedule: Schedule, written: CheckedDraft) -> None:
    item = PlanItem(name=written.spec.name, id=schedule.id, changes=differences(schedule, written.spec, written.paused))
    if item.changes:
        steps.plan.update.append(item)
        steps.updates.append(written)
    else:
        steps.plan.unchanged.append(item)


def _deletion(schedule: Schedule, situation: Situation) -> PlanItem:
    item = PlanItem(name=schedule.spec.name, id=schedule.id)
    if pause := schedule.status.pause:
        item.warnings.append(f"It is paused by {pause.by}" + (f" ({pause.note})." if pause.note else "."))
    if situation.may_write and schedule.created_by != situation.actor:
        item.warnings.append(f"It was written by another token, {schedule.created_by}.")
    return item


def _restorable(situation: Situation, key: str | None, new: Container[str]) -> dict[str, Schedule]:
    """Of several that stood for one entry, the last to be pruned."""
    within_reach = (each for each in situation.pruned if situation.reach.holds(each.spec))
    return {identity: each for each in within_reach if (identity := _identity(each.spec, key)) and identity in new}


def _plan_creation(steps: Steps, written: CheckedDraft, pruned: Schedule | None, situation: Situation) -> None:
    written = written.counted_from(pruned.created_at if pruned else situation.now)
    spec, actor, now = written.spec, situation.actor, situation.now
    if spec.at and moments.parse(spec.at) < now - situation.configuration.retention.retention_days * DAY:
        steps.plan.expired.append(PlanItem(name=spec.name))
        return
    item = PlanItem(name=spec.name, rule=_rule(spec), path=credentials.hidden_field(spec.path))
    if pruned:
        item.id, item.restored, item.changes = pruned.id, True, differences(pruned, written.spec, written.paused)
        lifecycle.restore(pruned, now)
        if item.changes:
            lifecycle.edit(pruned, written.spec, written.paused, actor, now)
    schedule = pruned or lifecycle.create(situation.new_id(), written.spec, written.paused, actor, now)
    if (moment := lifecycle.claimable_at(schedule)) is not None and moment <= now:
        item.warnings.append("It will fire at once.")
    if written.delay is not None:
        item.warnings.append("Its in counts from now. An apply after it has gone out and been swept sends it again.")
    steps.plan.create.append(item)
    steps.creations.append(schedule)


def _rule(spec: Spec) -> str:
    if spec.every:
        return f"every {durations.spell(durations.parse_iso(spec.every))}"
    return f"{spec.cron} ({spec.timezone})" if spec.cron else f"once at {spec.at}"


def _identity(spec: Spec, key: str | None) -> str | None:
    return spec.metadata.get(key) if key else spec.name


def entry_label(place: int, raw: Raw) -> str:
    try:
        name = decoding.read_fields({"name": _entry_fields(raw)["name"]}, PlanItem).name
    except (Refusal, KeyError):
        return f"entry {place + 1}"
    return f"entry {place + 1} {quoted(name)}"


def _of_entry(place: int, raw: Raw, refusal: Refusal) -> Iterator[Refusal]:
    label = entry_label(place, raw)
    for problem in problems_of(refusal):
        yield type(problem)(f"{label}: {problem.message}", "schedules", entry=place)
