"""Runs transactions on threads, so that no query holds the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from meerkat_daemon.db import faults
from meerkat_daemon.db.connection import Connection, Work
from meerkat_daemon.db.dialects.base import Dialect, Purpose
from meerkat_daemon.db.errors import DatabaseAway, StoreError
from meerkat_daemon.db.transaction import Memory
from meerkat_daemon.events import AnythingChanged, Bus, Event
from meerkatctl.core.configuration import Configuration

T = TypeVar("T")

_PROBE_AFTER = _PROBE_TIMEOUT = 2.0  # seconds; together they stay under the five that the API promises


class _Worker:
    """A thread and its connection."""

    def __init__(self, dialect: Dialect, purpose: Purpose, memory: Memory) -> None:
        self.connection, self.purpose = Connection(dialect, purpose, memory), purpose
        self.thread = ThreadPoolExecutor(1, "store")


class _Pool:
    """Lends each worker to one caller at a time. The others wait here, where they can still give up."""

    def __init__(self, *workers: _Worker) -> None:
        self.idle: asyncio.LifoQueue[_Worker] = asyncio.LifoQueue()
        for worker in workers:
            self.idle.put_nowait(worker)


class Store:
    def __init__(self, dialect: Dialect, bus: Bus) -> None:
        self.dialect, self._bus = dialect, bus
        self.is_shared, self.hears_other_nodes = dialect.shared, not dialect.shared
        self._memory = Memory()
        self._workers: list[_Worker] = []
        self._probe: asyncio.Task[object] | None = None
        self._readers = _Pool(*self._new_workers(Purpose.READ, 4))
        self._scanners = _Pool(*self._new_workers(Purpose.READ, 2))
        self._finders = _Pool(*self._new_workers(Purpose.READ, 3))
        self._prober = _Pool(*self._new_workers(Purpose.READ, 1))
        if dialect.shared:
            self._engine, self._heartbeat = (_Pool(*self._new_workers(Purpose.WRITE, 1)) for _ in range(2))
            self._writers = _Pool(*self._new_workers(Purpose.WRITE, 3))
        else:
            # Three queues to the one writer, so a claim waits behind one request at most.
            [writer] = self._new_workers(Purpose.WRITE, 1)
            self._engine, self._heartbeat, self._writers = _Pool(writer), _Pool(writer), _Pool(writer)

    @property
    def last_configuration(self) -> Configuration:
        """The configuration as a transaction last read it, without asking the database."""
        return self._memory.configuration

    async def check_path(self) -> None:
        await asyncio.to_thread(self._workers[0].connection.check_path)

    async def read(self, work: Work[T]) -> T:
        return await self._run_with_probes(self._readers, work)

    async def scan(self, work: Work[T]) -> T:
        """Runs a read that may be long, on threads of its own so that short reads do not wait."""
        return await self._run_with_probes(self._scanners, work)

    async def find(self, work: Work[T]) -> T:
        """Runs a long read that an action or an alert needs, on threads that no list or forecast can take."""
        return await self._run_with_probes(self._finders, work)

    async def write(self, work: Work[T]) -> T:
        return await self._run_with_probes(self._writers, work)

    async def step(self, work: Work[T]) -> T:
        """Runs one of the scheduler's transactions, which do not queue with requests."""
        return await self._run(self._engine, work)

    async def before_the_start(self, work: Work[T]) -> T:
        """Runs a transaction without the check of the format, for what precedes a migration or makes one."""
        return await self._run(self._engine, work, in_any_format=True)

    async def beat(self, work: Work[T]) -> T:
        return await self._run(self._heartbeat, work)

    async def probe(self) -> None:
        """Raises unless the database answers promptly. Callers that ask together share one question."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(
                self._run(self._prober, lambda tx: tx.sql("SELECT count(*) FROM live_node"))
            )
            self._probe.add_done_callback(ignore_outcome)
        try:
            await asyncio.wait_for(asyncio.shield(self._probe), _PROBE_TIMEOUT)
        except TimeoutError:
            raise DatabaseAway("it does not answer") from None

    async def listen(self) -> None:
        """Publishes the other nodes' events until the connection fails."""

        def publish(*events: Event) -> None:
            self.hears_other_nodes = True
            self._bus.publish(*events)

        with suppress(*self.dialect.errors):
            await self.dialect.listen(publish)
        self.hears_other_nodes = False

    async def close(self) -> None:
        closing = [asyncio.wrap_future(worker.thread.submit(worker.connection.close)) for worker in self._workers]
        for worker in self._workers:
            worker.thread.shutdown(wait=False)
        await asyncio.wait(closing, timeout=_PROBE_TIMEOUT)

    def _new_workers(self, purpose: Purpose, count: int) -> list[_Worker]:
        self._workers += [_Worker(self.dialect, purpose, self._memory) for _ in range(count)]
        return self._workers[-count:]

    async def _run_with_probes(self, pool: _Pool, work: Work[T]) -> T:
        """Runs work for as long as it takes, but raises if the database stops answering probes meanwhile."""
        running = asyncio.create_task(self._run(pool, work))
        running.add_done_callback(ignore_outcome)
        try:
            while not (await asyncio.wait([running], timeout=_PROBE_AFTER))[0]:
                await self.probe()
            return running.result()
        finally:
            running.cancel()

    async def _run(self, pool: _Pool, work: Work[T], *, in_any_format: bool = False) -> T:
        worker = await pool.idle.get()
        tx = worker.connection.transaction()

        def finished(job: asyncio.Future[T]) -> None:
            pool.idle.put_nowait(worker)
            if job.exception() is None:
                self._bus.publish(*tx.events)
            elif tx.events and isinstance(job.exception(), DatabaseAway):
                self._bus.publish(AnythingChanged())  # the commit may have landed all the same

        run = partial(worker.connection.run, work, tx, in_any_format=in_any_format)
        job = asyncio.get_running_loop().run_in_executor(worker.thread, run)
        job.add_done_callback(finished)
        try:
            # A write that has begun goes on, and is announced, even if its caller has left.
            return await asyncio.shield(job)
        except asyncio.CancelledError:
            tx.is_abandoned = worker.purpose is Purpose.READ
            raise
        finally:
            if job.done() and tx.faults:
                await self._set_aside(tx.faults, by_the_scheduler=pool is self._engine)

    async def _set_aside(self, found: dict[int, Exception], *, by_the_scheduler: bool) -> None:
        """Sets faulty schedules aside: all that the scheduler met, but after a request only those with bad JSON."""
        if chosen := found if by_the_scheduler else faults.of_bad_json(found):
            with suppress(StoreError):
                pool = self._engine if by_the_scheduler else self._writers
                await self._run(pool, lambda tx: faults.set_aside(tx, chosen))


def ignore_outcome(task: asyncio.Task[T]) -> None:
    """Keeps asyncio from logging a failure that came after every caller had given up."""
    if not task.cancelled():
        task.exception()
