"""A daemon on a thread of the test's process, with a clock that the test moves."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from uuid import uuid4

import httpx
from msgspec.structs import replace

from meerkat_daemon.runtime import databases
from meerkat_daemon.runtime.server import Server
from meerkat_daemon.runtime.settings import Settings
from meerkatctl.client import ApplyRequest, Client, Context, TokenRequest, json_body
from meerkatctl.core.values.moments import rfc3339
from tests.support.clock import ManualClock
from tests.support.process import ROOT_TOKEN, VAULT_KEY
from tests.support.waiting import until

_LOOPS = 5  # the scheduler, the heartbeat, housekeeping, the replayer and the watcher


class Node:
    def __init__(self, data_dir, clock=None, **settings):
        given = {"internal_port": 0, "console_port": 0, "root_token": ROOT_TOKEN, "vault_key": VAULT_KEY, "drain": 0}
        self.settings = Settings(data_dir=data_dir, **{"node": "a"} | given | settings)
        self.clock = clock or ManualClock()
        self._stack = ExitStack()

    def start(self):
        ready, stop = Future(), Future()
        running = self._stack.enter_context(ThreadPoolExecutor(1)).submit(asyncio.run, self._run(ready, stop))
        until(lambda: ready.done() or (running.done() and running.result()))
        self._stack.callback(self._await_the_end, running)
        self._stack.callback(stop.set_result, None)
        self.url, self.console_url = self.daemon.url("internal"), self.daemon.url("console")
        context = Context(url=self.url, console_url=self.console_url, console_token=ROOT_TOKEN)
        self.client = self._stack.enter_context(Client(context))
        context.token = self.mint().token
        until(lambda: self.daemon.store.hears_other_nodes)  # which tells every stream to reload
        self.api, self.root = self.http(context.token), self.http(ROOT_TOKEN, console=True)
        return self

    def stop(self):
        self._stack.close()

    def restart(self, after=0):
        self.stop()
        self.clock.advance(after)
        self.start()

    def mint(self, perimeter="schedules", **fields):
        return self.client.create_token(TokenRequest(**{"name": "tests", "perimeter": perimeter} | fields))

    def http(self, token, console=False):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = self.console_url if console else self.url
        return self._stack.enter_context(
            httpx.Client(base_url=url, headers=headers, verify=False, trust_env=False, timeout=30)
        )

    def moment(self, after=0):
        return rfc3339(self.clock.now() + after)

    def payload(self, **fields):
        """A schedule that is due now, unless the fields say when."""
        when = {} if fields.keys() & {"every", "cron", "rrule", "at"} else {"at": self.moment()}
        return {"name": "job", "routeId": "svc", "path": "/jobs/close"} | when | fields

    def create(self, **fields):
        return self.client.create(self.payload(**fields)).id

    def load(self, count, **fields):
        """Makes that many in one transaction, and returns their ids."""
        entries = [json_body(self.payload(name=f"job-{number}", **fields)) for number in range(count)]
        scope = {"load": uuid4().hex}
        return [item.id for item in self.client.apply(ApplyRequest(scope=scope, schedules=entries)).create]

    def change_route(self, **fields):
        self.client.put_route(replace(self.client.route("svc"), **fields))

    def why(self, schedule_id):
        return " ".join(self.client.why(schedule_id).reasons)

    def rows(self, schedule_id, count):
        """The history, oldest first, once it is this long."""
        until(lambda: len(self.client.runs(schedule_id)) >= count)
        self.settle()
        return self.client.runs(schedule_id)[::-1]

    def sql(self, statement, *parameters):
        with databases.connected(databases.existing(self.settings)) as connection:
            return connection.run(lambda tx: tx.sql(statement, *parameters))

    def on_loop(self, function):
        async def call():
            return function()

        return self.wait_for(call())

    def wait_for(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def settle(self):
        """Waits until the daemon has nothing to do at this time. Calls may be in flight."""
        until(lambda: self.on_loop(self.clock.sleepers) >= _LOOPS)

    def leap(self, length):
        """Time passes all at once, as for a process that was frozen."""
        self.settle()
        self.on_loop(lambda: self.clock.advance(length))
        self.settle()

    def live(self, length):
        """Time passes with every heartbeat in it."""
        beat = self.settings.node_lease // 6
        for step in [beat] * (length // beat) + [length % beat]:
            self.leap(step)

    def _await_the_end(self, running):
        """A daemon that cannot write waits a while before it gives up its calls, and that time must pass."""
        while not wait([running], timeout=2).done:
            with suppress(RuntimeError):  # its loop has just closed
                self._loop.call_soon_threadsafe(self._let_a_stalled_drain_end)
        running.result()

    def _let_a_stalled_drain_end(self):
        if self.daemon.parts.membership.trouble:
            self.clock.advance(self.settings.node_lease)

    async def _run(self, ready, stop):
        self._loop = asyncio.get_running_loop()
        async with Server(self.settings, self.clock).running() as self.daemon:
            ready.set_result(None)
            await asyncio.wrap_future(stop)


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None
