"""What an alert must tell during a story, and what it must never claim."""

import json
from collections import defaultdict

from meerkatctl.core.schedules.identifiers import ordinal_of

ALERT = {"routeId": "pager", "on": ["undone"], "gather": "PT1S", "repeat": "PT1S", "remind": "PT1S"}
_LOOKS_NEEDED = 3  # one may come just before the turn ends, the next notices it, and the third tells


class Ledger:
    """It starts afresh with each database, since a restored one knows nothing of what was told meanwhile."""

    def __init__(self, pager):
        self._pager, self._read = pager, len(pager.calls)
        self._untold, self._seen = {}, set()  # undone rows: each one's schedule and how often it has been waited for
        self._told_at = {}  # by schedule, or None for a message that counts more than it names
        self._last_undone, self._last_done = defaultdict(int), defaultdict(int)  # ordinals, by schedule
        self._named = defaultdict(dict)  # by incident: each schedule's last undone row when it was named
        self._looked_at = None

    def check(self, story):
        messages = [json.loads(call.body) for call in self._pager.calls[self._read :]]
        self._read += len(messages)
        for row in story.rig.ask("GET", "/api/runs", query={"state": "done", "limit": 200}):
            self._note(self._last_done, row)
        for message in messages:
            self._check_recovery(message)
            self._note_message(message, story.now)
        self._check_all_is_told(story)

    def _check_recovery(self, message):
        if message.get("reason") == "recovered":
            for job, undone in self._named[message["id"]].items():
                assert self._last_done[job] > undone, f"{job} has not succeeded since its row {undone}: {message}"

    def _note_message(self, message, now):
        named = [each["id"] for each in message["schedules"]]
        self._told_at |= dict.fromkeys(named + [None] * (message["count"] > len(named)), now)
        if message["state"] == "firing":
            self._named[message["id"]] |= {job: self._last_undone[job] for job in named}

    def _check_all_is_told(self, story):
        """A turn that has been out of the list meanwhile, as in the trash, was not watched all along."""
        rows = {row["id"]: row for row in story.rig.ask("GET", "/api/runs", query={"undone": "true", "limit": 1000})}
        has_waited, self._looked_at = story.now != self._looked_at, story.now
        self._untold = {own_id: looks + has_waited for own_id, looks in self._untold.items() if own_id in rows}
        self._untold |= dict.fromkeys(rows.keys() - self._seen, 0)
        self._seen |= rows.keys()
        for own_id, looks in self._untold.items():
            row = rows[own_id]
            self._note(self._last_undone, row)
            told_at = max(self._told_at.get(each, 0) for each in (row["scheduleId"], None))
            assert told_at >= row["endedAt"] * 1000 or looks < _LOOKS_NEEDED, f"no message has told of {row}"

    def pass_over_what_is_there(self, story):
        self._seen = {row["id"] for row in story.rig.ask("GET", "/api/runs", query={"undone": "true", "limit": 1000})}

    @staticmethod
    def _note(ordinals, row):
        ordinals[row["scheduleId"]] = max(ordinals[row["scheduleId"]], ordinal_of(row["id"]))
