"""What users, the service and the machine do. Each step says what it does, asks the daemon, and tells the model."""

from copy import deepcopy
from functools import wraps

from tests.support.every_turn.model import Job, Spec
from tests.support.every_turn.paging import Ledger
from tests.support.every_turn.rig import NODE_LEASE
from tests.support.every_turn.timings import (
    CALENDARS,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    ZONES,
    Cadence,
    Calendar,
    Date,
    moment_of,
    text,
)
from tests.support.every_turn.workshop import TROUBLES

WEIGHTS = {}
_MOST_JOBS = 6
_DATES = (-40 * DAY, -30 * HOUR, -2 * HOUR, -SECOND, 0, 20 * SECOND, 5 * MINUTE, 3 * HOUR, DAY)  # from now


def step(weight):
    def register(function):
        WEIGHTS[function] = weight
        return function

    return register


def on_a_job(weight, fits=lambda job: not job.gone):
    """A step that acts on one of the jobs that fit, if there is one. Faults need several steps on the same job."""

    def register(function):
        @wraps(function)
        def choosing(story):
            if jobs := [job for job in story.model.jobs.values() if fits(job)]:
                same = [job for job in jobs if job.name == story.last_name and story.random.random() < 0.7]
                story.last_name = (job := story.random.choice(same or jobs)).name
                function(story, job)

        WEIGHTS[choosing] = weight
        return function

    return register


# Writing


@step(1)
def write(story):
    if len(story.model.live()) < _MOST_JOBS:
        name, spec = next(story.names), _any_spec(story)
        story.tell(f"write {name} {_fields(spec)}")
        view = story.rig.ask("POST", "/api/schedules", _draft(name, None, spec))
        story.model.add(Job(view["id"], name, None, spec), story.now)


@step(3)
def upsert(story):
    """As a nightly job does, it mostly writes what it wrote before, also when that has been swept."""
    by_name = {job.name: job for job in story.model.jobs.values() if job.owner == "key"}
    known = [job for job in by_name.values() if job.gone in (None, "swept")]
    job = story.random.choice(known) if known and story.random.random() < 0.8 else None
    name = job.name if job else next(story.names)
    spec = job.spec if job and story.random.random() < 0.7 else _any_spec(story, job)
    story.tell(f"upsert {name} {_fields(spec)}")
    view = story.rig.ask("PUT", "/api/schedules", _draft(name, "key", spec), {"meta.key": name})
    if job and not job.gone:
        _edited(story, job, spec)
    else:
        story.model.add(Job(view["id"], name, "key", spec), story.now)


@step(3)
def apply(story):
    """The manifest as it stands, with one entry changed, brought back or added, or with none."""
    entries = {job.name: (job.spec, job.delay) for job in story.model.live() if job.owner == "scope"}
    known = [job for job in story.model.jobs.values() if job.owner == "scope" and job.gone in (None, "pruned")]
    if known and story.random.random() < 0.7:
        job = story.random.choice(known)
        entries[job.name] = (job.spec, job.delay) if story.random.random() < 0.5 else (_any_spec(story, job), None)
    elif story.random.random() < 0.3:
        delay = story.random.choice((MINUTE, HOUR))
        entries[next(story.names)] = Spec(Date(story.now + delay)), delay
    else:
        entries[next(story.names)] = _any_spec(story), None
    story.tell(f"apply { ({name: _fields(*entry) for name, entry in entries.items()}) }")
    _apply(story, entries)


@on_a_job(1, lambda job: job.owner == "scope" and not job.gone)
def prune(story, job):
    story.tell(f"prune {job.name}")
    kept = [each for each in story.model.live() if each.owner == "scope" and each is not job]
    _apply(story, {each.name: (each.spec, each.delay) for each in kept})
    _thrown_away(job, "pruned")


@on_a_job(3)
def edit(story, job):
    spec = _any_spec(story, job)
    _replace(story, job, job.spec._replace(catch_up=spec.catch_up) if story.random.random() < 0.3 else spec)


@on_a_job(2, lambda job: job.has(Calendar) and not job.gone)
def change_zone(story, job):
    zone = story.random.choice([zone for zone in ZONES if zone != job.spec.timing.zone])
    _replace(story, job, job.spec._replace(timing=job.spec.timing.in_zone(zone)))


@on_a_job(2, lambda job: len(job.versions) > 1 and not job.gone)
def revert(story, job):
    number, spec = story.random.choice(list(job.versions.items())[:-1])
    if _can_follow(job, spec.timing):
        story.tell(f"revert {job.name} to version {number}, {_fields(spec)}")
        story.rig.ask("POST", f"/api/schedules/{job.id}/revert", {"version": number})
        _edited(story, job, spec)


@on_a_job(1.5)
def delete(story, job):
    story.tell(f"delete {job.name}")
    story.rig.ask("DELETE", f"/api/schedules/{job.id}")
    _thrown_away(job, "deleted")


@on_a_job(3, lambda job: job.gone in ("deleted", "pruned"))
def restore(story, job):
    story.tell(f"restore {job.name}")
    story.rig.ask("POST", f"/api/trash/{job.id}/restore")
    job.gone = None
    job.excuses.add("withdrawn")


# Acting


@on_a_job(2, lambda job: not (job.gone or job.is_paused))
def pause(story, job):
    story.tell(f"pause {job.name}")
    story.rig.ask("POST", f"/api/schedules/{job.id}/pause", {})
    job.is_paused = True


@on_a_job(4, lambda job: job.is_paused and not job.gone)
def resume(story, job, skip_missed=None):
    skip_missed = story.random.random() < 0.4 if skip_missed is None else skip_missed
    story.tell(f"resume {job.name}" + " and skip what it missed" * skip_missed)
    story.rig.ask("POST", f"/api/schedules/{job.id}/resume", {"skipMissed": skip_missed})
    job.is_paused = False
    job.excuses |= {"skipped"} if skip_missed else set()


@step(1)
def hold(story):
    if not story.model.is_held:
        story.tell("hold the route")
        story.rig.ask("PUT", "/api/routes/svc/hold", {}, as_root=True)
        story.model.is_held = True


@step(4)
def release(story):
    if story.model.is_held:
        story.tell("release the route")
        story.rig.ask("DELETE", "/api/routes/svc/hold", as_root=True)
        story.model.is_held = False


@on_a_job(4, lambda job: not (job.gone or job.is_paused or job.row["open"]))
def run(story, job):
    is_new = not (job.in_hand or job.untaken)
    if is_new and job.has(Date) and job.armed is None:
        is_new = job.latest in job.done
    # On a single date it may also be a replay that waits, or a turn so old that the record has forgotten it.
    is_forgotten = job.latest is not None and job.latest < story.model.kept_since
    is_in_doubt = job.has(Date) and (job.is_in_doubt or is_forgotten or bool(_running_batches(story)))
    story.tell(f"run {job.name}")
    if story.rig.ask("POST", f"/api/schedules/{job.id}/run", {}, may_refuse=_if_running(story, job)):
        if is_in_doubt:
            is_new = job.id in story.rig.report(story.now, story.until) and story.now not in job.due
        job.run_now(story.now, is_new=is_new, is_in_doubt=is_in_doubt)


@on_a_job(3, lambda job: not job.gone and job.row["open"])
def cancel(story, job):
    story.tell(f"cancel the run of {job.name}")
    story.rig.ask("DELETE", f"/api/schedules/{job.id}/run")
    job.excuses.add("cancelled")


@step(4)
def replay(story):
    which = story.random.choice(("undone", "undone", "undone", "latest", "all", "unknown"))
    request = {"which": which, "since": text(story.now - story.random.choice((HOUR, 9 * HOUR, 2 * DAY)))}
    if which == "undone":
        request = story.random.choice((request, {"which": which})) | {"each": story.random.random() < 0.5}
    if which != "unknown" or story.model.restored_at:
        _start_batch(story, story.random.choice([None, *story.model.live()]), request | _batch_options(story))


@on_a_job(3, lambda job: not (job.gone or job.is_paused or job.row["open"]))
def replay_a_row(story, job):
    if rows := story.rig.ask("GET", f"/api/schedules/{job.id}/runs", query={"limit": 4}):
        row, again = story.random.choice(rows), story.random.random() < 0.15
        story.tell(f"replay the {row['state']} row of {job.name} at {text(row['dueAt'] * 1000)}" + " again" * again)
        request = {"replayOf": row["id"]} | ({"again": True} if again else {})
        if story.rig.ask("POST", f"/api/schedules/{job.id}/run", request, may_refuse=[409]):
            turns = [turn for turn in sorted(job.due) if turn // 1000 >= row["dueAt"]]
            named = turns if row.get("turns", 1) > 1 else [turn for turn in turns if turn // 1000 == row["dueAt"]]
            _asked_for(story, job, named, again)
            job.is_replayed_in_part |= row.get("turns", 1) > 1


@on_a_job(3, lambda job: job.has(Calendar) and not job.gone)
def backfill(story, job):
    since = story.now - story.random.choice((2 * HOUR, 10 * HOUR, 2 * DAY))
    turns = list(job.spec.timing.between(since, story.now))[:4]
    if turns:
        request = {"which": "calendar", "since": text(since), "until": text(turns[-1])}
        job.backfill(turns)
        _start_batch(story, job, request | _batch_options(story), turns)


@step(2)
def cancel_a_batch(story):
    if batches := _running_batches(story):
        place = story.random.randrange(len(batches))
        story.tell(f"cancel batch {place + 1} of the {len(batches)} that run, newest first")
        story.rig.ask("DELETE", f"/api/replays/{batches[place]}")
        for job in story.model.jobs.values():
            job.may_be_withdrawn = True
            job.excuses.add("withdrawn")


@on_a_job(1.5, lambda job: not job.gone and (job.row["undone"] or job.row["unknown"]))
def dismiss(story, job):
    which, since = "undone" if job.row["undone"] else "unknown", story.now - story.random.choice((5 * HOUR, 50 * DAY))
    story.tell(f"dismiss what is {which} of {job.name} since {text(since)}")
    expected, request = story.counts(job, since, story.until)[which], {"which": which, "since": text(since)}
    total = story.rig.ask("POST", "/api/runs/dismiss", request, {"schedule": job.id})["total"]
    assert total == expected, f"{total} turns were dismissed, and the report had {expected}"
    job.excuses.add("dismissed")


@step(2)
def change_the_retention(story):
    days = story.random.choice([days for days in (1, 2, 30) if days != story.model.retention_days])
    story.tell(f"keep {days} days")
    story.rig.ask("PUT", "/api/settings/schedules", {"retentionDays": days}, as_root=True)
    story.model.retention_days = days


# The machine


@step(1.5)
def restart(story):
    downtime = story.random.choice((0, 2 * MINUTE, 5 * HOUR))
    story.tell(f"restart after {downtime // SECOND} s")
    story.rig.restart(downtime)


@step(1)
def back_up(story):
    if not story.backup:
        story.tell("back up")
        story.rig.back_up()
        story.backup = deepcopy(story.model)


@step(2)
def restore_the_backup(story):
    if story.backup:
        downtime = story.random.choice((SECOND, 2 * HOUR))
        story.tell(f"restore the backup after {downtime // SECOND} s")
        story.rig.restore_backup(downtime)
        story.model, story.backup = story.backup, None
        story.model.restored_at = story.now
        story.paging = Ledger(story.rig.pager)
        story.paging.pass_over_what_is_there(story)


# The service


@step(4)
def trouble(story):
    mood, job = story.random.choice(TROUBLES), story.random.choice([None, *story.model.live()[:2]])
    story.tell(f"the service {mood}" + (f" for {job.name}" if job else ""))
    if job:
        story.workshop.moods[job.name] = mood
    else:
        story.workshop.mood = mood


@step(1)
def cut_the_network(story):
    story.model.network = story.random.choice(("down", "silent"))
    story.tell(f"the network is {story.model.network}")
    story.rig.set_network(story.model.network)


@step(3)
def get_well(story):
    if story.workshop.moods or (story.workshop.mood, story.model.network) != ("well", "up"):
        story.tell("the service and the network are well")
        story.workshop.moods, story.workshop.mood = {}, "well"
        story.model.network = "up"
        story.rig.set_network("up")


@step(3)
def answer_at_last(story):
    if story.in_flight:
        story.tell("the service answers the calls that it stalled")
        runs = {view.get("runId") for view in story.rig.ask("GET", "/api/schedules")}
        story.workshop.answer_the_stalled({(run, attempt) for run, attempt in story.in_flight if run in runs})


@step(3)
def report_on_work(story, state=None):
    if accepted := sorted(story.workshop.accepted, key=lambda visit: (visit.name, visit.due)):
        visit, state = accepted[0], state or story.random.choice(("done", "done", "failed"))
        story.workshop.accepted.remove(visit)
        story.tell(f"the service reports that {visit.name} at {text(visit.due)} is {state}")
        path, said = f"/api/schedules/{visit.job}/run", {"run": visit.run, "state": state}
        if story.rig.ask("PATCH", path, said, may_refuse=[404, 409, 410]) is not None and state == "done":
            story.workshop.finish(visit)


@step(2)
def let_leases_run_out(story):
    """A node blames a service only for silence that it was awake to hear."""
    if any(view.get("runState") == "accepted" for view in story.rig.ask("GET", "/api/schedules")):
        for _ in range(4):
            story.wait(NODE_LEASE // 3)


def recover(story):
    """What the manual recommends after an outage, once nothing stands in the way."""
    for mend in (get_well, answer_at_last, release):
        story.take(mend)
    for job in story.model.jobs.values():
        if job.gone in ("deleted", "pruned"):
            restore(story, job)
            story.look()
        if job.is_paused and not job.gone:
            resume(story, job, skip_missed=False)
            story.look()
    while story.workshop.accepted:
        report_on_work(story, "done")
        story.look()
    for _ in range(200):  # a paced batch sends one turn for each
        if not (any(job.row["owed"] or job.row["open"] for job in story.model.live()) or _running_batches(story)):
            break
        if any(job.row["open"] for job in story.model.live()):
            let_leases_run_out(story)
        story.wait(11 * MINUTE)
    for request in ({"which": "undone", "each": True}, {"which": "unknown"}):
        _start_batch(story, None, request)
        story.look()


def _any_spec(story, job=None):
    random = story.random
    while True:
        date = Date(story.now // SECOND * SECOND + random.choice(_DATES))
        cadence = Cadence(random.choice((MINUTE, 10 * MINUTE, HOUR, 30 * HOUR)))
        calendar = random.choice(CALENDARS).in_zone(random.choice(ZONES))
        timing = random.choice((date, date, cadence, calendar, calendar))
        cumulative = job.spec.cumulative if job else timing != date and random.random() < 0.4
        if job is None or (_can_follow(job, timing) and not (cumulative and timing == date)):
            return Spec(timing, random.choice((0, 0, 60, 3600)), random.random() < 0.15, cumulative)


def _can_follow(job, timing):
    """A cadence counts from the end of the last turn, so the model must know when that was."""
    return not (job.is_in_doubt and isinstance(timing, Cadence))


def _fields(spec, delay=None):
    fields = {"in": f"PT{delay // MINUTE}M"} if delay else spec.timing.fields()
    fields |= {"catchUp": spec.catch_up} if spec.catch_up else {}
    fields |= {"cumulative": True} if spec.cumulative else {}
    return fields | ({"retry": {"attempts": 1}} if spec.at_most_once else {})


def _draft(name, owner, spec, delay=None):
    metadata = {owner: name if owner == "key" else "all"} if owner else {}
    fixed = {"name": name, "routeId": "svc", "path": f"/{name}", "timeout": "PT2M", "metadata": metadata}
    return fixed | _fields(spec, delay)


def _replace(story, job, spec):
    story.tell(f"edit {job.name} {_fields(spec)}")
    story.rig.ask("PUT", f"/api/schedules/{job.id}", _draft(job.name, job.owner, spec))
    _edited(story, job, spec)


def _edited(story, job, spec):
    if spec != job.spec:
        job.edit(spec, story.now)
        job.versions[story.rig.ask("GET", f"/api/schedules/{job.id}/versions")[0]["version"]] = spec


def _apply(story, entries):
    drafts = [_draft(name, "scope", *entry) for name, entry in entries.items()]
    request = {"scope": {"scope": "all"}, "schedules": drafts, "prune": True, "allowEmpty": True}
    plan = story.rig.ask("POST", "/api/schedules/apply", request)
    ids = {item["name"]: item["id"] for kind in ("create", "update", "unchanged") for item in plan[kind]}
    known = {job.name: job for job in story.model.jobs.values()}
    for name, (spec, delay) in entries.items():
        if job := known.get(name):
            assert ids.get(name) == job.id, f"{name} is no longer the same schedule: {plan}"
            job.excuses |= {"withdrawn"} if job.gone else set()
            job.gone = None
            _edited(story, job, spec)
        elif name in ids:
            story.model.add(Job(ids[name], name, "scope", spec, delay), story.now)
        else:
            assert spec.timing.at < story.model.kept_since, f"{name} has not expired: {plan}"


def _thrown_away(job, how):
    job.gone, job.may_be_withdrawn = how, True
    job.excuses |= {"cancelled", "withdrawn"}


def _if_running(story, job):
    """A turn that is done stays so in the report while it runs again."""
    return [409] if story.view(job).get("runId") else []


def _running_batches(story):
    return [batch["id"] for batch in story.rig.ask("GET", "/api/replays") if batch["waiting"]]


def _batch_options(story):
    again, is_paced = story.random.random() < 0.15, story.random.random() < 0.3
    return ({"again": True} if again else {}) | ({"rate": "1/m"} if is_paced else {})


def _start_batch(story, job, request, turns=None):
    story.tell(f"replay {request} of {job.name if job else 'all'}")
    story.rig.ask("POST", "/api/replays", request, {"schedule": job.id} if job else {"all": "true"})
    again = request.get("again", False)
    for each in [job] if job else story.model.live():
        if request["which"] in ("all", "calendar"):
            since = moment_of(request["since"])
            _asked_for(story, each, turns or [turn for turn in each.due if turn >= since], again)
        elif again:
            _asked_for(story, each, each.due - each.done, again)
        if request["which"] != "calendar" and not request.get("each"):
            each.is_replayed_in_part = True


def _asked_for(story, job, turns, again):
    story.asked_again.update((job.name, turn) for turn in turns if again or turn in job.done)
