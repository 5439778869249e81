"""Works out who has joined or left each incident, by holding the schedules in trouble against its members."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from meerkat_daemon.alerts.queries import members, watched
from meerkat_daemon.alerts.queries.incidents import StoredIncident
from meerkat_daemon.alerts.queries.watched import Signature
from meerkat_daemon.db import marks
from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.mishaps import Deletion
from meerkat_daemon.db.tables import Condition, Statuses
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations.operation import Operation
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.queries import loading, lookup, search
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import record
from meerkatctl.core.access.reach import Reach
from meerkatctl.core.alerting.alerts import Alert, Trouble, filter_of, is_matched
from meerkatctl.core.alerting.incidents import Subject
from meerkatctl.core.alerting.members import Exit, Member, Sighting, departed, sighted, why_it_left
from meerkatctl.core.values.durations import MINUTE, SECOND

KINDS: tuple[Trouble, ...] = ("undone", "silent", "stuck")
# A turn's end is committed a little after its moment, and nodes' clocks differ. So a full look reaches back this far.
OVERLAP = MINUTE
_SHORT_OVERLAP = 2 * SECOND

Sightings = dict[str, dict[int, Sighting]]  # by destination and key


class Change(NamedTuple):
    subject: Subject
    incident_id: str  # of the open incident, or of the one to open
    members: Mapping[int, Member | None]


def selection_of(alert: Alert) -> Selection:
    return Selection(filter_of(alert.match), Reach(None if alert.only_roles is None else frozenset(alert.only_roles)))


def mark_of(alert: str) -> str:
    """The name of the mark up to which the alert has seen the turns that were left undone."""
    return f"alert {alert}"


@dataclass
class Seen:
    """What a look has seen: each subject's signature, under which configuration, and the latest write among them."""

    revision: int | None = None
    signatures: dict[Subject, Values] = field(default_factory=dict)
    last_written: int = 0
    at: int | None = None


class Comparison:
    """One look at all the alerts. It reads only what may have changed since the look that has seen `before`.

    A destination whose signature is the same is passed over. If it has only gained schedules in trouble, as in an
    outage, only those are read. Otherwise all of them are compared with the members.
    """

    def __init__(self, op: Operation, stored: Mapping[Subject, StoredIncident], before: Seen) -> None:
        self._tx, self._now, self._stored = op.tx, op.now, stored
        self._before = before if before.revision == op.configuration.revision else Seen()
        self._indexed: dict[Trouble, Condition] = {
            "undone": watched.TROUBLED,
            "silent": watched.SILENT,
            "stuck": watched.stuck(self._now),
        }
        self._by_kind = {
            kind: watched.signatures(op.tx, condition, self._before.last_written)
            for kind, condition in self._indexed.items()
        }
        written = (it.last_written for found in self._by_kind.values() for it in found.values())
        self.seen = Seen(op.configuration.revision, last_written=max(written, default=0), at=op.now)
        self.marks: dict[str, int] = {}  # to be written once the changes are

    def changes(self, alert: Alert) -> Iterator[Change]:
        for kind in KINDS:
            sightings = self._past_failures(alert) if kind == "undone" else {}
            signatures = self._by_kind[kind] if kind in alert.on else {}
            grown, changed = list[str](), list[str]()
            still_open = (each.destination for each in self._stored if each[:2] == (alert.name, kind))
            for destination in dict.fromkeys([*signatures, *still_open]):
                subject, signature = Subject(alert.name, kind, destination), signatures.get(destination, Signature())
                self.seen.signatures[subject] = signature.of_all
                if (before := self._before.signatures.get(subject)) != signature.of_all:
                    (grown if before == signature.of_the_earlier else changed).append(destination)
            keys = self._add_sightings(alert, kind, sightings, grown, changed)
            for destination, among in keys.items():
                subject = Subject(alert.name, kind, destination)
                yield self._change(alert, subject, sightings.get(destination, {}), list(among))

    def deletions(self, alert: Alert, deleted: Sequence[Deletion]) -> Iterator[Change]:
        if "deleted" not in alert.on:
            return
        by_destination = defaultdict(list)
        for it in deleted:
            is_reached = selection_of(alert).reach.holds(it)
            if is_reached and is_matched(alert.match, it.metadata, it.destination, it.tenant_id):
                by_destination[it.destination].append(it)
        for destination, own in by_destination.items():
            incident_id, news = self._id_and_news(subject := Subject(alert.name, "deleted", destination))
            joined = {
                it.key: Member(
                    incident_id, f"by {it.by}", self._now, news, False, self._now, label=f"{it.id} {it.name}"
                )
                for it in own
            }
            yield Change(subject, incident_id, joined)

    def _past_failures(self, alert: Alert) -> Sightings:
        """Turns that were left undone although their schedules are well by now, as after missed turns."""
        found: Sightings = {}
        seen_until = marks.get(self._tx, mark_of(alert.name))
        since = self._now if seen_until is None else min(seen_until - OVERLAP, self._now)
        if (last_look := self._before.at) is not None:  # what this passes over is left to a full look, with the mark
            since = max(since, min(last_look, self._now) - _SHORT_OVERLAP)
        if "undone" in alert.on and alert.after == 1:
            for destination, key, runs, row in watched.undone_before_a_success(self._tx, selection_of(alert), since):
                if row > found.setdefault(destination, {}).get(key, Sighting("")).row:
                    found[destination][key] = Sighting("failed" if runs else "missed", row)
        longest = OVERLAP // 2 if found else 60 * OVERLAP
        if seen_until is None or (last_look is None and not -OVERLAP <= self._now - seen_until <= longest):
            self.marks[mark_of(alert.name)] = self._now
        return found

    def _add_sightings(
        self, alert: Alert, kind: Trouble, sightings: Sightings, grown: list[str], changed: list[str]
    ) -> dict[str, set[int]]:
        """Returns the keys of all the sightings by destination, with those of the members that may have left.

        Where a destination has only `grown`, none has left. Elsewhere SQL leaves out the members that are as they were,
        if it can tell whom the alert matches.
        """
        selection, rows, still_in_trouble = selection_of(alert), list[Values](), None
        condition = watched.undone(alert.after) if kind == "undone" else self._indexed[kind]
        if grown:
            is_new = Statuses.written_at > self._before.last_written
            rows += watched.causes(self._tx, selection, is_new & condition, grown)
        if changed and kind in alert.on:
            if not selection.filters_in_python:
                still_in_trouble = watched.selected(selection, condition, changed)
                cause = Statuses.trouble if kind == "undone" else kind
                condition = members.lacks_this_cause(alert.name, kind, cause) & condition
            rows += watched.causes(self._tx, selection, condition, changed)
        for destination, key, trouble in rows:
            sightings.setdefault(destination, {})[key] = Sighting(trouble if kind == "undone" else kind)
        keys = defaultdict(set, {destination: set(found) for destination, found in sightings.items()})
        if changed:
            for destination, key in members.present(self._tx, alert.name, kind, changed, still_in_trouble):
                keys[destination].add(key)
        return keys

    def _change(self, alert: Alert, subject: Subject, found: Mapping[int, Sighting], among: Sequence[int]) -> Change:
        """A member `among` these that is not `found` has left."""
        incident_id, news = self._id_and_news(subject)
        old = members.recent(self._tx, subject, incident_id, among, self._now)
        changed: dict[int, Member | None] = {}
        for key, sighting in found.items():
            if member := sighted(old.get(key), sighting, incident_id, news, self._now):
                changed[key] = member
        leaving = {
            key: it for key, it in old.items() if it.incident_id == incident_id and key not in found and not it.reason
        }
        for keys in in_parts(list(leaving), 1000):
            for key, departure in self._departures(alert, subject, {key: leaving[key] for key in keys}).items():
                changed[key] = departed(leaving[key], departure, news, self._now)
        return Change(subject, incident_id, changed)

    def _departures(self, alert: Alert, subject: Subject, leaving: Mapping[int, Member]) -> dict[int, Exit]:
        tx, keys = self._tx, list(leaving)
        live = {each.key: each.destination for each in lookup.by_keys(tx, keys)}
        found = {key: Exit("unwatched" if key in live else "deleted") for key in keys}
        here = [key for key in live if live[key] == subject.destination and subject.kind in alert.on]
        if not (matching := search.still_matching(tx, selection_of(alert), here)):
            return found
        still_undone, since = record.still_undone(tx, matching), min(each.joined_at for each in leaving.values())
        with_leftovers = watched.with_undone_turns(tx, matching, since - OVERLAP) if subject.kind == "undone" else ()
        for it in loading.read(tx, matching):
            reason = why_it_left(subject.kind, it, leaving[it.key], still_has_trouble=it.key in still_undone)
            found[it.key] = Exit(reason, it.status.rows, reason == "recovered" and it.key in with_leftovers)
        return found

    def _id_and_news(self, subject: Subject) -> tuple[str, int]:
        stored = self._stored.get(subject)
        return (stored.shown.id, stored.messages) if stored else (new_id("inc"), 0)
