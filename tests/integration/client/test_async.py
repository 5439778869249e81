import asyncio
import inspect
import subprocess
import sys
import typing
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

import meerkatctl.client
from meerkatctl.client import (
    AsyncClient,
    Client,
    Context,
    Draft,
    NotFound,
    Report,
    Retry,
    Unauthenticated,
    Unreachable,
    transport,
)
from tests.support.waiting import free_port

METHODS = [name for name, _ in inspect.getmembers(Client, inspect.isfunction) if not name.startswith("_")]


def test_the_async_client_has_every_method_as_a_coroutine():
    assert [name for name in METHODS if not inspect.iscoroutinefunction(getattr(AsyncClient, name))] == ["events"]


def test_the_async_client_writes_reads_follows_and_raises(start_node, closed_url):
    context = start_node().client.context

    async def use():
        async with AsyncClient(context) as client, client.events() as events:
            drafts = [Draft(name=str(number), route_id="svc", in_="1h") for number in range(5)]
            made = await asyncio.gather(*map(client.create, drafts))
            assert await client.schedules(limit=10) == made
            assert await anext(events)
            with pytest.raises(NotFound):
                await client.get("sch_none")
        async with AsyncClient(Context(url=context.url, token="wrong")) as stranger:
            with pytest.raises(Unauthenticated):
                async with stranger.events():
                    pass
        async with AsyncClient(Context(url=closed_url, token="x")) as lost:
            with pytest.raises(Unreachable):
                await lost.schedules()

    asyncio.run(use())


def test_a_draft_takes_pythons_own_values(start_node):
    client = start_node().client
    draft = Draft(
        name="job",
        route_id="svc",
        every="90m",
        start_at=datetime(2031, 1, 1, tzinfo=UTC),
        timeout=timedelta(seconds=5),
        catch_up=timedelta(hours=1),
        retry=Retry(within="1d"),
        body={"cart": 42},
    )
    made = client.create(draft)
    assert (made.every, made.timeout, made.catch_up, made.retry.within) == ("PT1H30M", "PT5S", 3600, "P1D")
    assert (made.start_at, bytes(made.body), draft.every) == (1924992000, b'{"cart":42}', "90m")


def test_a_report_waits_for_a_daemon_that_is_away(start_node, service, monkeypatch):
    node = start_node(internal_port=free_port())
    service.answers(202)
    job, run = node.create(), service.call().run
    node.client.report(job, Report(run=run))
    with Client(node.client.context) as client:
        node.stop()
        with pytest.raises(Unreachable):
            client.report(job, Report(run=run), patience=0)
        monkeypatch.setattr(transport, "time", type("Time", (), {"sleep": lambda seconds: node.start()}))
        client.report(job, Report(run=run, state="done"))
    assert node.rows(job, 1)[0].state == "done"


def test_every_type_that_reaches_a_caller_is_exported():
    found, waiting = set(), [typing.get_type_hints(getattr(Client, name)) for name in METHODS]
    while waiting:
        for hint in waiting.pop().values():
            arguments = typing.get_args(hint)
            inner = arguments[2:] if "Generator[" in str(hint) else arguments
            waiting.append(dict(enumerate(inner)))
            if inspect.isclass(hint) and hint.__module__.startswith("meerkat") and hint not in found:
                found.add(hint)
                waiting.append(typing.get_type_hints(hint) if issubclass(hint, msgspec.Struct) else {})
    assert len(found) > 30 and {each.__name__ for each in found} - set(meerkatctl.client.__all__) == set()


@pytest.mark.parametrize("module", ["meerkatctl.client", "meerkatctl.receiver"])
def test_an_application_imports_no_daemon_dashboard_or_framework(module):
    code = f"import sys, {module}; print(*{{name.partition('.')[0] for name in sys.modules}})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "httpx" in loaded
    assert not loaded & {"meerkat_daemon", "meerkat_tui", "textual", "aiohttp", "peewee", "fastapi", "flask", "django"}
