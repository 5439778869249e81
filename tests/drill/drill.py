"""Runs the nodes, the load and the faults."""

import asyncio
import math
import os
import random
import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from meerkatctl.client import Filters, Refusal, ReplayRequest, Retry, Route, Unreachable
from meerkatctl.core.values.moments import parse, rfc3339
from tests.drill import sums, tracing, verdict
from tests.drill.verdict import RATE, SLOTS, Silence
from tests.drill.witness import HANGS_UP, Witness
from tests.support.postgres import Postgres
from tests.support.process import MEERKATCTL, Process, children_of
from tests.support.waiting import until

FAULTS = ("kill", "freeze", "stop", "database", "pause", "delete", "restore", "outage", "hold", "batch", "caller")
_NODE_LEASE = 1.5
_FREEZE = 2 * _NODE_LEASE
_SETTINGS = {
    "node_lease": f"{_NODE_LEASE}s",
    "lease": "2m",
    "retry_waits": "300ms",
    "drain": "200ms",
    "min_every": "1s",
}
_PATHS = {"/quick": 84, "/slow": 10, "/flaky": 4, "/long": 2}
_TURNS_A_SECOND = 300
_BURST = 100  # of those, due together on a route with few slots, so that nodes claim ahead
_HURRIED = 40  # of those, due with the burst on a like route, and with a catchUp that is shorter than a takeover
# Also of those: each second's turns on the routes that must lose nothing. A broken turn fails until it is replayed.
_PROTECTED = [("patient", "/patient")] * 10 + [("patient", "/broken")] * 10 + [("spared", "/spared")] * 10
_ROUTES = {
    "witness": {},
    "narrow": {"max_concurrent": SLOTS},
    "hurried": {"max_concurrent": SLOTS},
    "patient": {"retry": Retry(within="PT1H", backoff="PT1S", max_backoff="PT2S", on=["lost"])},
    "spared": {"hold_after": 3},
    "paced": {"rate": f"{RATE}/s"},
}
_REPORTED_AT_ONCE = 120  # seconds of turns, which stay within a report's limit of rows


@dataclass
class Result:
    turns: int
    calls: int
    resends: int
    faults: Counter
    outcomes: Counter
    not_done: Counter
    most_claimed_ahead: int
    longest_stall: float
    violations: list


def drill(folder, turns, faults, seed, kinds=FAULTS, program=MEERKATCTL):
    """The load goes on until there have been both this many turns and this many faults."""
    with Postgres() as postgres, ExitStack() as stack:
        nodes = [Process(folder / name, program, db=postgres.url(), node=name, **_SETTINGS) for name in "abc"]
        for node in nodes:
            stack.push(node.spawn())
        for node in nodes:
            node.await_ready()
        return asyncio.run(_Drill(postgres, nodes, seed).run(turns, faults, kinds))


class _Drill:
    def __init__(self, postgres, nodes, seed):
        self.postgres, self.nodes, self.client = postgres, nodes, nodes[0].client
        self.load_dice, self.fault_dice = random.Random(seed), random.Random(seed)
        self.acknowledged, self.faults = set(), Counter()
        self.silences, self.holds, self.deleted, self.most_claimed_ahead = [], [], set(), 0
        self.began, self.dates, self.deaths = int(time.time()), {}, defaultdict(list)
        self.restores, self.restoring, self.may_be_trashed, self.miscounts = [], None, set(), []

    async def run(self, turns, faults, kinds):
        async with Witness([node.client.context for node in self.nodes], hold=_FREEZE) as self.witness:
            for route_id, fields in _ROUTES.items():
                self.client.put_route(Route(id=route_id, upstream=self.witness.url, **fields))
            self.loop = asyncio.get_running_loop()
            watches = [asyncio.create_task(each()) for each in (self.watch_the_narrow_route, self.watch_the_report)]
            repeating = [{"name": f"r{n}", **({"every": "PT1S"} if n else {"cron": "* * * * *"})} for n in range(10)]
            await self.apply("repeating", [each | {"path": "/quick"} for each in repeating])
            hurting = asyncio.create_task(asyncio.to_thread(self.hurt, faults, kinds))
            batches = []
            while len(batches) * _TURNS_A_SECOND < turns or not hurting.done():
                batches.append(
                    asyncio.create_task(self.apply(str(len(batches)), self.one_second_of_turns(len(batches))))
                )
                await asyncio.sleep(1)
                if hurting.done():
                    hurting.result()  # a fault that went wrong ends the drill at once
            await asyncio.gather(hurting, *batches)
            if self.restoring:
                await self.restoring
            for watch in watches:
                if not watch.cancel():
                    watch.result()
            return await asyncio.to_thread(self.judge)

    async def watch_the_narrow_route(self):
        while True:
            await self.witness.burst_began()
            asked = time.time()
            _, running = await self.witness.ask("GET", "/api/schedules?route=narrow&state=running")
            self.most_claimed_ahead = max(self.most_claimed_ahead, len(running) - SLOTS * len(self.nodes))
            if self.most_claimed_ahead:  # the list grows slow as the route fills, and must not take the nodes' cores
                await asyncio.sleep(20 * (time.time() - asked))

    async def watch_the_report(self):
        while True:
            await asyncio.sleep(2)
            second = int(time.time()) - 1
            jobs = {job for job, due in self.dates.items() if due // 1000 == second}
            report = await self.report(second, second)
            self.miscounts += sums.of_a_report_under_way(report, jobs - self.may_be_trashed)

    async def report(self, first_second, last_second, by="schedule"):
        window = f"since={rfc3339(first_second * 1000)}&until={rfc3339(last_second * 1000)}"
        status, rows = await self.witness.ask("GET", f"/api/report?{window}&by={by}")
        assert status == 200, rows
        return rows

    async def pause_a_burst(self):
        await self.witness.burst_began()
        _, paused = await self.witness.ask("POST", "/api/schedules/pause?route=narrow&state=running,waiting", {})
        since = time.time()
        await asyncio.sleep(_FREEZE)
        self.silences.append(Silence({view["id"] for view in paused}, since, time.time()))
        await self.witness.ask("POST", "/api/schedules/resume?route=narrow&state=paused", {})

    async def delete_from_a_burst(self):
        await self.witness.burst_began()
        _, doomed = await self.witness.ask("GET", "/api/schedules?meta.half=0&state=running,waiting&limit=20")
        self.deleted |= (jobs := {view["id"] for view in doomed})
        await asyncio.gather(*(self.witness.ask("DELETE", f"/api/schedules/{job}") for job in jobs))
        self.silences.append(Silence(jobs, time.time(), math.inf))

    async def delete_for_a_while(self):
        """They stay in the trash into the next fault."""

        async def restore(since):
            await asyncio.sleep(_FREEZE)
            self.silences.append(Silence(jobs, since, time.time()))
            status, answer = await self.witness.ask("POST", "/api/trash/restore?meta.half=1", {})
            assert status == 200, answer

        if self.restoring:
            await self.restoring
        trashed = []
        while not trashed:
            await self.witness.burst_began()
            status, answer = await self.witness.ask("DELETE", "/api/schedules?meta.half=1&state=running,waiting")
            assert status == 200, answer
            _, trashed = await self.witness.ask("GET", "/api/trash?meta.half=1")  # with those of an unanswered try
        self.restores.append(jobs := {view["id"] for view in trashed})
        self.restoring = asyncio.create_task(restore(time.time()))

    async def hold_a_burst(self):
        await self.witness.burst_began()
        await self.witness.ask("PUT", "/api/routes/narrow/hold", console=True)
        since = time.time()
        await asyncio.sleep(_FREEZE)
        self.holds.append((since, time.time()))
        await self.witness.ask("DELETE", "/api/routes/narrow/hold", console=True)

    async def begin_an_outage(self):
        """It lasts into the next fault."""
        self.witness.away = self.fault_dice.choice([429, 503, HANGS_UP])
        await asyncio.sleep(1)
        self.loop.call_later(_FREEZE, setattr, self.witness, "away", None)

    async def begin_two_batches(self):
        request = "POST", "/api/replays?route=patient", {"which": "undone", "rate": "50/s"}
        await asyncio.gather(self.witness.ask(*request), self.witness.ask(*request))

    def on_loop(self, act):
        running = asyncio.run_coroutine_threadsafe(act(), self.loop)
        assert wait([running], 120).done, f"{act.__name__} hangs, after {self.faults.total()} faults"
        running.result()

    def one_second_of_turns(self, second):
        start = int(time.time() * 1000) + 500
        paths = self.load_dice.choices(
            list(_PATHS), list(_PATHS.values()), k=_TURNS_A_SECOND - _BURST - _HURRIED - len(_PROTECTED)
        )
        narrow, hurried = (
            {"routeId": route_id, "path": path, "at": rfc3339(start)}
            for route_id, path in (("narrow", "/burst"), ("hurried", "/hurried"))
        )
        # Deletes take from one half for good, and from the other until a restore.
        burst = [narrow | {"name": f"b{n}", "metadata": {"half": str(n % 2)}} for n in range(_BURST)]
        burst += [hurried | {"name": f"h{n}", "catchUp": 1 + second % 2} for n in range(_HURRIED)]
        paced = [("paced", "/paced")] * (0 if second % 10 else 5 * RATE)
        return burst + [
            {"name": str(n), "routeId": route_id, "path": path, "at": rfc3339(start + self.load_dice.randrange(1000))}
            for n, (route_id, path) in enumerate([*(("witness", path) for path in paths), *_PROTECTED, *paced])
        ]

    async def apply(self, batch, entries):
        request = {"scope": {"batch": batch}, "schedules": [{"routeId": "witness"} | entry for entry in entries]}
        status, plan = await self.witness.ask("POST", "/api/schedules/apply", request)
        assert status == 200, plan
        ids = {item["name"]: item["id"] for item in plan["create"] + plan["unchanged"]}
        self.acknowledged.update(ids.values())
        written = {ids[entry["name"]]: entry for entry in entries if entry["name"] in ids}
        self.dates |= {job: parse(entry["at"]) for job, entry in written.items() if "at" in entry}
        self.may_be_trashed |= {job for job, entry in written.items() if "metadata" in entry}

    def hurt(self, faults, kinds):
        time.sleep(1.5)
        acts = {
            "pause": self.pause_a_burst,
            "delete": self.delete_from_a_burst,
            "restore": self.delete_for_a_while,
            "hold": self.hold_a_burst,
            "outage": self.begin_an_outage,
        }
        deck = []
        for _ in range(faults):
            deck = deck or self.fault_dice.sample(kinds, len(kinds))
            kind, node = deck.pop(), self.fault_dice.choice(self.nodes)
            self.faults[kind] += 1
            if kind == "freeze":
                node = self.with_most_slow_calls() or node
                node.child.send_signal(signal.SIGSTOP)
                time.sleep(_FREEZE)
                self.note_death(node)
                node.child.send_signal(signal.SIGCONT)
            elif kind in acts:
                self.on_loop(acts[kind])
            elif kind == "batch":
                self.on_loop(self.begin_two_batches)
                time.sleep(self.fault_dice.uniform(0, 0.5))
                node.stop(signal.SIGKILL)
                self.note_death(node)
                node.start()
            elif kind == "caller":  # the node goes on without it, until a later fault restarts the node
                for child in children_of(node.child.pid):
                    os.kill(child, signal.SIGKILL)
                self.note_death(node, noticed_within=_NODE_LEASE)
            elif kind == "database":
                self.postgres.stop()
                self.note_death(*self.nodes)  # none can tell whether its last claim was committed
                time.sleep(self.fault_dice.uniform(0, _FREEZE))
                self.postgres.start()
            else:
                self.on_loop(self.witness.burst_began)  # so that it has calls in hand
                code = node.stop(signal.SIGKILL if kind == "kill" else signal.SIGTERM)
                assert code == (-signal.SIGKILL if kind == "kill" else 0), node.log.read_text()
                self.note_death(node)
                node.start()
            time.sleep(self.fault_dice.uniform(0, 1))

    def note_death(self, *nodes, noticed_within=0):
        for node in nodes:
            self.deaths[node.settings["node"]].append(time.time() + noticed_within)

    def with_most_slow_calls(self):
        """Freezing a node that awaits no answer would try nothing."""
        with suppress(Refusal, Unreachable):
            running = self.client.schedules(Filters(route="witness", state="running"))
            slow = Counter(view.claimed_by for view in running if view.path == "/slow" and view.attempts == 1)
            return max(self.nodes, key=lambda node: slow[node.settings["node"]]) if slow else None

    def has_replayed_everything(self):
        if self.client.runs(filters=Filters(route="patient"), undone=True, limit=1):
            self.client.create_batch(ReplayRequest(which="undone"), Filters(route="patient"))
        time.sleep(0.5)
        return not (self.client.schedules(Filters(route="patient", state="failing,running,waiting"), limit=1))

    def has_finished(self):
        """A date that never reached the service in three attempts goes on in ten minutes, which is too long to wait."""
        for view in self.client.schedules(Filters(route="spared", state="failing")):
            if view.next_at > time.time() + 300:
                self.client.run(view.id)
        return not any(count for state, count in self.client.status().counts.items() if state != "finished")

    def judge_the_report(self, rows):
        def read(*window):
            return asyncio.run_coroutine_threadsafe(self.report(*window), self.loop).result(120)

        now, step = int(time.time()), _REPORTED_AT_ONCE
        report = [row for first in range(self.began, now + 1, step) for row in read(first, first + step - 1)]
        deleted_at = {view.id: view.deleted_at for view in self.client.deleted()}
        yield from self.miscounts
        yield from sums.of_the_last_report(report, self.dates, deleted_at, rows, self.witness)
        yield from sums.of_groupings(report, read(self.began, now, "route"))

    def judge(self):
        for node in self.nodes:
            node.await_ready()
        client, repeating = self.client, Filters(meta={"batch": "repeating"})
        for view in client.schedules(repeating):
            if view.last_state is None and not view.run_state:
                client.run(view.id)
        until(lambda: all(view.last_state for view in client.schedules(repeating)), 60)
        for view in client.schedules(repeating):  # an end in the past lets what is open finish, and arms nothing more
            client.replace(view.id, {"name": view.name, "routeId": "witness", "cron": "@yearly", "endAt": 1})
        until(self.has_finished, 120)
        until(lambda: not any(batch.waiting for batch in client.batches(limit=None)), 120)
        until(self.has_replayed_everything, 120)
        schedules, rows, calls = client.schedules(), client.runs(limit=None), self.witness.calls
        kept, restored = self.acknowledged - self.deleted, set().union(*self.restores)
        hurried = {view.id: self.dates[view.id] for view in schedules if view.catch_up}
        found = list(verdict.violations(kept, self.deleted, restored, self.silences, schedules, rows, self.witness))
        found += verdict.of_protected_turns(schedules, rows, calls)
        found += verdict.of_paced_starts(schedules, rows)
        found += verdict.of_admission(self.holds, calls, self.witness.stalls)
        found += verdict.of_hurried_turns(hurried, self.deaths, rows, calls)
        found += verdict.of_restores(self.restores, len(self.nodes), rows, calls)
        found += self.judge_the_report(rows)
        found += [
            f"node {node.settings['node']} logged a traceback"
            for node in self.nodes
            if "Traceback" in node.log.read_text()
        ]
        turns = len({(row.schedule_id, row.due_at) for row in rows})
        resends = len(calls) - len({call.run for call in calls})
        outcomes = Counter(row.state for row in rows)
        stall = max((until - since for since, until in self.witness.stalls), default=0)
        not_done, ahead = tracing.not_done(schedules, rows, calls), self.most_claimed_ahead
        return Result(turns, len(calls), resends, self.faults, outcomes, not_done, ahead, stall, found)
