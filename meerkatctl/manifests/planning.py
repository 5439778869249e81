"""Plans an apply: what it takes for the schedules in a scope to be the ones wanted."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from meerkatctl.core import lifecycle
from meerkatctl.core.access.reach import Reach
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import Conflict, Invalid, Problems, Refusal, TooLarge, about, in_field, problems_of
from meerkatctl.core.explaining import cautions, why
from meerkatctl.core.lifecycle.change_sets import ChangeSet, check_owner
from meerkatctl.core.routing import credentials
from meerkatctl.core.schedules.checks import CheckedDraft, read_schedule
from meerkatctl.core.schedules.differences import differences
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.metadata import check_metadata, check_metadata_key, stamped
from meerkatctl.core.schedules.owners import Owner, is_the_same
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.values import decoding, durations, moments
from meerkatctl.core.values.text import check_count, check_length, counted, look_alike, one_line, quoted
from meerkatctl.manifests.plans import ApplyRequest, Plan, PlanItem

MAX_ENTRIES = 250_000
MAX_SIZE = 64 * 1024 * 1024  # bytes
_MAX_PROBLEMS = 10_000
_LOOKS_BLANK = re.compile(r"[\xa0\u2000-\u200b\u202f\ufeff]")
_MAX_PART = 2 * 1024 * 1024  # bytes of one entry, and of all that stands beside the entries


@dataclass
class Steps:
    """A plan, with the changes that carry it out, apart from its deletions."""

    changes: ChangeSet
    owner: Owner
    ignores: Callable[[Schedule], bool]  # whether the plan holds with or without this one
    plan: Plan = field(default_factory=Plan)
    drafts: dict[str, CheckedDraft] = field(default_factory=dict)  # of the updates, by id
    ignored: set[str] = field(default_factory=set)  # the ids of those that it saw

    def take(self, schedule: Schedule, changes: ChangeSet) -> None:
        """Makes the change that is planned for a live schedule."""
        if schedule.owner != self.owner:
            changes.adopt(schedule, self.owner)
        if schedule.id in self.drafts:
            changes.edit(schedule, self.drafts[schedule.id], self.owner)

    def redo(self, reloaded: Sequence[Schedule], changes: ChangeSet) -> Sequence[Schedule]:
        for schedule in reloaded:
            self.take(schedule, changes)
        return reloaded


class Situation(NamedTuple):
    """What a request is planned against."""

    in_scope: Iterable[Schedule]
    pruned: Iterable[Schedule]  # in the trash by a prune of this scope, oldest first. Read only if something is new
    with_body: Callable[[Schedule], Schedule]  # completes one of those, if its body is stored apart
    actor: str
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
    request = read_header(decoding.fields_of(document))
    with about("schedules"):
        check_count(len(request.schedules), MAX_ENTRIES)
    if request.max_delete is not None and request.max_delete < 0:
        raise in_field("maxDelete", "give 0 or more")
    if (request.assume_routes or request.assume_tenants) and not request.dry_run:
        raise in_field("dryRun", "only a dry run can assume routes or organisations; make them first")
    if request.prune and not request.schedules and not request.allow_empty:
        raise Invalid(
            "an empty list with prune would delete everything in the scope; if that is meant, add allowEmpty "
            "(--allow-empty)",
            "allowEmpty",
        )
    return request


def _check_sizes(document: bytes) -> None:
    """Refuses a request that is too large, before decoding it: small values grow many times as objects."""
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


def read_header(fields: decoding.Fields) -> ApplyRequest:
    """Checks all of a request but its entries."""
    return decoding.read_fields(fields, ApplyRequest, {"scope": check_scope, "key": check_metadata_key})


def check_scope(scope: dict[str, str]) -> dict[str, str]:
    if not scope:
        raise Invalid('it is empty; give the metadata that files these schedules, such as [scope] svc = "stations"')
    trimmed = {}
    for name, value in check_metadata(scope).items():
        with about(name):
            trimmed[name] = _identifying(value)
    return trimmed


def _identifying(text: str) -> str:
    """Text by which schedules are found again, where a slip that cannot be seen would make copies of them all."""
    if blank := _LOOKS_BLANK.search(text):
        raise Invalid(look_alike(blank[0]) or "")
    return check_length(text.strip(), 200, least=1)


def read_entries(
    request: ApplyRequest, min_every: int, check: Callable[[Spec], None] = lambda spec: None
) -> dict[str, CheckedDraft]:
    """The entries by identity, stamped with the scope. A refusal names every bad one."""
    entries: dict[str, CheckedDraft] = {}
    problems: list[Refusal] = []
    for place, raw in enumerate(request.schedules):
        try:
            draft = read_schedule(_entry_fields(raw), min_every)
            spec = _as_filed(draft.spec, request)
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


def _as_filed(spec: Spec, request: ApplyRequest) -> Spec:
    with about("name"):
        name = _identifying(spec.name)
    metadata = {key: value.strip() if key in request.scope else value for key, value in spec.metadata.items()}
    if request.key in metadata:
        with about("metadata"), about(request.key):
            metadata[request.key] = _identifying(metadata[request.key])
    return replace(spec, name=name, metadata=stamped(metadata, request.scope, "scope"))


def plan(request: ApplyRequest, situation: Situation) -> Steps:
    configuration = situation.configuration

    def check(spec: Spec) -> None:
        configuration.check_writable(spec, situation.reach, request.assume_routes, request.assume_tenants)

    wanted = read_entries(request, situation.min_every, check)
    owner = Owner(scope=dict(sorted(request.scope.items())), key=[request.key] if request.key else [])
    changes = ChangeSet(situation.actor, situation.now, check, configuration.kept_since(situation.now))
    steps = Steps(changes, owner, ignores=partial(_is_ignored, request, wanted))
    named = _match_with_entries(steps, request, situation, wanted)
    for identity, schedule in named.items():
        _plan_update(steps, situation.with_body(schedule), wanted[identity].counted_from(schedule.created_at))
    new = {identity: written for identity, written in wanted.items() if identity not in named}
    pruned = _restorable(situation, request.key, new) if new else {}
    for identity, written in new.items():
        _plan_creation(steps, written, pruned.get(identity), situation)
    check_deletions(steps.plan, request.max_delete)
    for item in steps.plan.create + steps.plan.update:
        spec = steps.changes.schedules[item.id or ""].spec
        if spec.route_id not in request.assume_routes and spec.tenant_id not in request.assume_tenants:
            item.warnings += why.obstacles(spec, configuration)
        item.warnings += (f"{each[0].upper()}{each[1:]}." for each in cautions.of_calendar(spec))
        item.changes = credentials.hidden_changes(item.changes)
    for item in steps.plan.create:
        if request.dry_run and not item.restored:
            item.id = None
    return steps


def _match_with_entries(
    steps: Steps, request: ApplyRequest, situation: Situation, wanted: Container[str]
) -> dict[str, Schedule]:
    """Returns the schedules in scope that entries stand for, by identity, and plans for the others."""
    claimants: defaultdict[str, list[Schedule]] = defaultdict(list)
    for schedule in situation.in_scope:
        identity = _identity(schedule.spec, request.key)
        if steps.ignores(schedule):
            steps.ignored.add(schedule.id)
        if not situation.reach.holds(schedule.spec):
            if identity is not None and identity in wanted:
                raise Conflict(f"{quoted(identity)} is held by a schedule out of this token's reach; use another")
            continue
        if _is_owned_by_a_scope(schedule) and not request.adopt:
            check_owner(schedule, steps.owner)
        if identity is not None and identity in wanted:
            claimants[identity].append(schedule)
        else:
            _plan_without_entry(steps, request, schedule)

    named = {}
    for identity, schedules in claimants.items():
        first, *twins = [each for each in schedules if is_the_same(each.owner, steps.owner)] or schedules
        if not request.adopt:
            check_owner(first, steps.owner)
        if twins:
            raise Conflict(f"{first.id} and {twins[0].id} both stand for {quoted(identity)}; delete one of them")
        named[identity] = first
        for namesake in (each for each in schedules if each is not first):
            if _is_owned_by_a_scope(namesake) and not request.prune:
                raise Conflict(f"{first.id} and {namesake.id} both stand for {quoted(identity)}; delete one of them")
            _plan_without_entry(steps, request, namesake)
    return named


def _is_owned_by_a_scope(schedule: Schedule) -> bool:
    return bool(schedule.owner and schedule.owner.scope)


def _is_ignored(request: ApplyRequest, wanted: Container[str], schedule: Schedule) -> bool:
    """Whether it has the scope's metadata and is still no concern of this apply, as an application's own may be."""
    is_at_stake = (request.prune and request.adopt) or _is_owned_by_a_scope(schedule)
    return not is_at_stake and _identity(schedule.spec, request.key) not in wanted


def _plan_without_entry(steps: Steps, request: ApplyRequest, schedule: Schedule) -> None:
    item, owner, pause = PlanItem(name=schedule.spec.name, id=schedule.id), schedule.owner, schedule.status.pause
    is_own = is_the_same(owner, steps.owner)
    if request.prune and (is_own or request.adopt):
        if pause:
            item.warnings.append(f"It is paused by {pause.by}" + (f" ({pause.note})." if pause.note else "."))
        steps.plan.delete.append(item)
    elif request.prune:
        steps.plan.left_alone.append(item)
    elif _is_owned_by_a_scope(schedule) and not is_own:
        item.changes = {"owner": (str(owner), str(steps.owner))}
        steps.plan.update.append(item)
        steps.take(schedule, steps.changes)


def check_deletions(plan: Plan, limit: int | None) -> None:
    if limit is not None and len(plan.delete) > limit:
        doomed = counted(len(plan.delete), "schedule")
        raise Invalid(f"this would delete {doomed}, more than maxDelete ({limit}); check the diff", "maxDelete")


def _plan_update(steps: Steps, schedule: Schedule, written: CheckedDraft) -> None:
    item = PlanItem(name=written.spec.name, id=schedule.id, changes=differences(schedule, written.spec, written.paused))
    if item.changes:
        steps.drafts[schedule.id] = written
    if schedule.owner and not is_the_same(schedule.owner, steps.owner):
        item.changes["owner"] = str(schedule.owner), str(steps.owner)
    (steps.plan.update if item.changes else steps.plan.unchanged).append(item)
    steps.take(schedule, steps.changes)


def _restorable(situation: Situation, key: str | None, new: Container[str]) -> dict[str, Schedule]:
    """The pruned schedules that new entries stand for, by identity. Of several, it is the last to be pruned."""
    within_reach = (each for each in situation.pruned if situation.reach.holds(each.spec))
    return {identity: each for each in within_reach if (identity := _identity(each.spec, key)) and identity in new}


def _plan_creation(steps: Steps, written: CheckedDraft, pruned: Schedule | None, situation: Situation) -> None:
    written = written.counted_from(pruned.created_at if pruned else situation.now)
    spec, now = written.spec, situation.now
    kept_since = situation.configuration.kept_since(now)
    if spec.at and not pruned and lifecycle.is_expired(spec, moments.parse(spec.at), kept_since, now):
        steps.plan.expired.append(PlanItem(name=spec.name))
        return
    item = PlanItem(name=spec.name, rule=_rule(spec), path=credentials.hidden_field(spec.path))
    if pruned:
        item.restored, item.changes = True, differences(situation.with_body(pruned), spec, written.paused)
        steps.changes.restore(pruned, draft=written if item.changes else None)
        pruned.owner = steps.owner
    schedule = pruned or steps.changes.create(situation.new_id(), written, steps.owner)
    item.id = schedule.id
    if (moment := lifecycle.claimable_at(schedule)) is not None and moment <= now:
        item.warnings.append("It will fire at once.")
    steps.plan.create.append(item)


def _rule(spec: Spec) -> str:
    if spec.every:
        return f"every {durations.spell(durations.parse_iso(spec.every))}"
    return f"{spec.cron or one_line(spec.rrule or '')} ({spec.timezone})" if spec.has_calendar else f"once at {spec.at}"


def _identity(spec: Spec, key: str | None) -> str | None:
    identity = spec.metadata.get(key) if key else spec.name
    return identity and unicodedata.normalize("NFC", identity.strip())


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
