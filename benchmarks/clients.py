"""The command line's start-up, and the rate of writes."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import aiohttp

from benchmarks import harness
from benchmarks.harness import BURST, FAR


def run(sink, postgres):
    with harness.daemon(sink) as daemon:
        context = daemon.client.context
        harness.fill(daemon.client, 10)
        variables = os.environ | {"MEERKAT_URL": context.url, "MEERKAT_TOKEN": context.token}
        meerkatctl = Path(sys.executable).with_name("meerkatctl")
        contenders = {
            "ours": lambda: _process([meerkatctl, "schedule", "list", "-o", "json"], variables),
            "floor": lambda: _process([sys.executable, "-c", "import typer, httpx"], variables),
        }
        ours, floor = map(median, harness.in_turns(contenders, 21).values())
        yield (
            "schedule list -o json",
            f"{ours:.0f} ms, {ours / floor:.2f} times the {floor:.0f} ms of importing typer and httpx",
        )
        yield "creates, 16 at once", f"{asyncio.run(_creates(context)):,.0f} a second"
        entries = [{"name": f"job-{n}", "at": FAR} for n in range(BURST)]
        took = []

        def apply():
            took.append(harness.timed(lambda: harness.load(daemon.client, "bulk", entries)))

        late = harness.lateness(sink, daemon.client, "meanwhile", 20, apply)
        yield "an apply of 10,000", f"{took[0] / 1000:.1f} s; the latest call meanwhile was {late[-1]:.0f} ms late"


def _process(command, variables):
    return harness.timed(lambda: subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, check=True))


async def _creates(context, count=3000):
    numbers, started = iter(range(count)), time.perf_counter()

    async def keep_creating(http):
        for number in numbers:
            async with http.post(
                "/api/schedules", json={"name": str(number), "routeId": "sink", "at": FAR}
            ) as response:
                await response.read()

    headers = {"Authorization": f"Bearer {context.token}"}
    async with aiohttp.ClientSession(context.url, headers=headers, raise_for_status=True) as http:
        await asyncio.gather(*(keep_creating(http) for _ in range(16)))
    return count / (time.perf_counter() - started)
