"""The peers, each in a process of its own, making the same calls: python -m benchmarks.peers PEER SINK DATABASE

The moments to call at come as JSON on standard input. Both sync each commit to disk, as meerkatctl does.
"""

import asyncio
import json
import sys
import time
from datetime import UTC, datetime, timedelta

import aiohttp
import uvloop

http = None


async def call(path):
    async with http.post(sys.argv[2] + path) as response:
        await response.read()


async def apscheduler(due, folder):
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.asyncio import AsyncIOScheduler
    from sqlalchemy import create_engine, event

    engine = create_engine(f"sqlite:///{folder}/jobs.db")
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA journal_mode = wal"))
    scheduler = AsyncIOScheduler(jobstores={"default": SQLAlchemyJobStore(engine=engine)}, timezone=UTC)
    scheduler.start(paused=True)
    for path, moment in due.items():
        scheduler.add_job(call, "date", [path], run_date=datetime.fromtimestamp(moment, UTC), misfire_grace_time=None)
    scheduler.resume()
    print(flush=True)
    await asyncio.Future()


async def pgqueuer(due, url):
    import asyncpg
    from pgqueuer import AsyncpgDriver, Queries, QueueManager

    queries = Queries(AsyncpgDriver(await asyncpg.connect(url)))
    await queries.install()
    manager = QueueManager(queries)

    @manager.entrypoint("call")
    async def _(job):
        await call(job.payload.decode())

    paths = list(due)
    for start in range(0, len(paths), 100):  # it takes delays, not moments, so they are worked out as late as can be
        batch = paths[start : start + 100]
        delays = [timedelta(seconds=due[path] - time.time()) for path in batch]
        await queries.enqueue(["call"] * len(batch), [path.encode() for path in batch], [0] * len(batch), delays)
    print(flush=True)
    await manager.run(batch_size=100)


async def _main():
    global http  # noqa: PLW0603 - APScheduler stores a job as its function's name, so the job cannot carry the session
    http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=64))
    await {"apscheduler": apscheduler, "pgqueuer": pgqueuer}[sys.argv[1]](json.load(sys.stdin), sys.argv[3])


if __name__ == "__main__":
    uvloop.run(_main())
