"""Runs the nodes, the load and the faults."""

import asyncio
import math
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from meerkatctl.client import Filters, Refusal, ReplayRequest, Retry, Route, Unreachable
from meerkatctl.core.values.moments import rfc3339
from tests.drill.verdict import RATE, Silence, of_admission, of_paced_starts, of_protected_turns, violations
from tests.drill.witness import HANGS_UP, Witness
from tests.support.postgres import Postgres
from tests.support.process import MEERKATCTL, Process, children_of
from tests.support.waiting import until

FAULTS = ("kill", "freeze", "stop", "database", "pause", "delete", "outage", "hold", "batch", "caller")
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
_NARROW_SLOTS = 2
# Also of those: each second's turns on the routes that must lose nothing. A broken turn fails until it is replayed.
_PROTECTED = [("patient", "/patient")] * 10 + [("patient", "/broken")] * 10 + [("spared", "/spared")] * 10
_ROUTES = {
    "witness": {},
    "narrow": {"max_concurrent": _NARROW_SLOTS},
    "patient": {"retry": Retry(within="PT1H", backoff="PT1S", max_backoff="PT2S", on=["lost"])},
    "spared": {"hold_after": 3},
    "paced": {"rate": f"{RATE}/s"},
}


@dataclass
class Result:
    turns: int
    calls: int
    resends: int
    faults: Counter
    outcomes: Counter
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

    async def run(self, turns, faults, kinds):
        async with Witness([node.client.context for node in self.nodes], hold=_FREEZE) as self.witness:
            for route_id, fields in _ROUTES.items():
                self.client.put_route(Route(id=route_id, upstream=self.witness.url, **fields))
            self.loop, watching = asyncio.get_running_loop(), asyncio.create_task(self.watch_the_narrow_route())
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
            watching.cancel()
            return await asyncio.to_thread(self.judge)

    async def watch_the_narrow_route(self):
        while True:
            await self.witness.burst_began()
            _, running = await self.witness.ask("GET", "/api/schedules?route=narrow&state=running")
            self.most_claimed_ahead = max(self.most_claimed_ahead, len(running) - _NARROW_SLOTS * len(self.nodes))

    async def pause_a_burst(self):
        await self.witness.burst_began()
        _, paused = await self.witness.ask("POST", "/api/schedules/pause?route=narrow&state=running,waiting", {})
        since = time.time()
        await asyncio.sleep(_FREEZE)
        self.silences.append(Silence({view["id"] for view in paused}, since, time.time()))
        await self.witness.ask("POST", "/api/schedules/resume?route=narrow&state=paused", {})

    async def delete_from_a_burst(self):
        await self.witness.burst_began()
        _, doomed = await self.witness.ask("GET", "/api/schedules?route=narrow&state=running,waiting&limit=20")
        self.deleted |= (jobs := {view["id"] for view in doomed})
        await asyncio.gather(*(self.witness.ask("DELETE", f"/api/schedules/{job}") for job in jobs))
        self.silences.append(Silence(jobs, time.time(), math.inf))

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
            list(_PATHS), list(_PATHS.values()), k=_TURNS_A_SECOND - _BURST - len(_PROTECTED)
        )
        burst = [{"name": f"b{n}", "routeId": "narrow", "path": "/burst", "at": rfc3339(start)} for n in range(_BURST)]
        paced = [("paced", "/paced")] * (0 if second % 10 else 5 * RATE)
        return burst + [
            {"name": str(n), "routeId": route_id, "path": path, "at": rfc3339(start + self.load_dice.randrange(1000))}
            for n, (route_id, path) in enumerate([*(("witness", path) for path in paths), *_PROTECTED, *paced])
        ]

    async def apply(self, batch, entries):
        request = {"scope": {"batch": batch}, "schedules": [{"routeId": "witness"} | entry for entry in entries]}
        status, plan = await self.witness.ask("POST", "/api/schedules/apply", request)
        assert status == 200, plan
        self.acknowledged |= {item["id"] for item in plan["create"] + plan["unchanged"]}

    def hurt(self, faults, kinds):
        time.sleep(1.5)
        acts = {
            "pause": self.pause_a_burst,
            "delete": self.delete_from_a_burst,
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
                node.child.send_signal(signal.SIGCONT)
            elif kind in acts:
                self.on_loop(acts[kind])
            elif kind == "batch":
                self.on_loop(self.begin_two_batches)
                time.sleep(self.fault_dice.uniform(0, 0.5))
                node.stop(signal.SIGKILL)
                node.start()
            elif kind == "caller":  # the node goes on without it, until a later fault restarts the node
                for child in children_of(node.child.pid):
                    os.kill(child, signal.SIGKILL)
            elif kind == "database":
                self.postgres.stop()
                time.sleep(self.fault_dice.uniform(0, _FREEZE))
                self.postgres.start()
            else:
                code = node.stop(signal.SIGKILL if kind == "kill" else signal.SIGTERM)
                assert code == (-signal.SIGKILL if kind == "kill" else 0), node.log.read_text()
                node.start()
            time.sleep(self.fault_dice.uniform(0, 1))

    def with_most_slow_calls(self):
        """Freezing a node that awaits no answer would try nothing."""
        with suppress(Refusal, Unreachable):
            running = self.client.schedules(Filters(route="witness", state="running"))
            slow = Counter(view.claimed_by for view in running if view.path == "/slow" and view.attempts == 1)
            return max(self.nodes, key=lambda node: slow[node.settings["node"]]) if slow else None

    def has_replayed_everything(self):
        """A batch whose node died while storing it keeps its turns for a minute."""
        if self.client.runs(filters=Filters(route="patient"), undone=True, limit=1):
            self.client.create_batch(ReplayRequest(which="undone"), Filters(route="patient"))
        time.sleep(0.5)
        return not (self.client.schedules(Filters(route="patient", state="failing,running,waiting"), limit=1))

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
        until(lambda: not any(count for state, count in client.status().counts.items() if state != "finished"), 120)
        until(lambda: not any(batch.waiting for batch in client.batches(limit=None)), 120)
        until(self.has_replayed_everything, 120)
        schedules, rows, calls = client.schedules(), client.runs(limit=None), self.witness.calls
        kept = self.acknowledged - self.deleted
        found = list(violations(kept, self.deleted, self.silences, schedules, rows, self.witness))
        found += of_protected_turns(schedules, rows, calls)
        found += of_paced_starts(schedules, rows)
        found += of_admission(self.holds, calls, self.witness.stalls)
        found += [
            f"node {node.settings['node']} logged a traceback"
            for node in self.nodes
            if "Traceback" in node.log.read_text()
        ]
        turns = len({(row.schedule_id, row.due_at) for row in rows})
        resends = len(calls) - len({call.run for call in calls})
        outcomes = Counter(row.state for row in rows)
        stall = max((until - since for since, until in self.witness.stalls), default=0)
        return Result(turns, len(calls), resends, self.faults, outcomes, self.most_claimed_ahead, stall, found)
