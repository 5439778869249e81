"""A turn and a Django request's transaction, on a real database."""

import sqlite3
import types
from contextlib import ExitStack, closing, suppress

import httpx
import pytest
from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection, connections, transaction
from django.test import Client
from django.test.utils import override_settings
from django.urls import path

from meerkatctl.receiver import DONE, defer
from meerkatctl.receiver.django import scheduled
from meerkatctl.testing import SignedCalls
from meerkatctl.testing.servers import serving
from tests.support.waiting import until

TABLES = """
DROP TABLE IF EXISTS bill;
CREATE TABLE IF NOT EXISTS customer (id INTEGER PRIMARY KEY);
CREATE TABLE bill (customer REFERENCES customer DEFERRABLE INITIALLY DEFERRED);
REPLACE INTO customer VALUES (1);
"""


def bill(customer=1):
    """Billing a customer who does not exist fails only at the commit."""
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO bill VALUES (%s)", [customer])


@pytest.fixture(params=[WSGIHandler, ASGIHandler])
def shop(request, django_settings, receiver, monkeypatch):
    settings, urls = connections.settings["default"], types.ModuleType("urls")
    monkeypatch.setitem(settings, "ATOMIC_REQUESTS", True)
    with ExitStack() as stack:
        database = stack.enter_context(closing(sqlite3.connect(settings["NAME"])))
        database.executescript(TABLES)
        calls, urls.urlpatterns = stack.enter_context(SignedCalls(receiver)), []
        stack.enter_context(override_settings(ROOT_URLCONF=urls))
        url = stack.enter_context(serving(request.param(), lambda url: None))

        def mount(view):
            urls.urlpatterns[:] = [path("job", scheduled(receiver)(view))]

        def post(view):
            mount(view)
            status = httpx.post(f"{url}/job", headers=calls.headers(turn="t"), trust_env=False).status_code
            until(lambda: holder() in (DONE, "nobody"))
            return status, database.execute("SELECT count(*) FROM bill").fetchone()[0], holder() == DONE

        def holder():
            return receiver.store.claim("t", "nobody", -1)

        yield types.SimpleNamespace(post=post, mount=mount, calls=calls, holder=holder, settings=settings)


@pytest.mark.parametrize("block", ["once", "accept"])
def test_a_turn_whose_commit_fails_is_done_by_the_next_try(shop, receiver, block):
    customers = [404, 1]

    def view(request, call):
        with getattr(receiver, block)(call):
            bill(customers.pop(0))

    assert [shop.post(view) for _ in range(3)] == [(500, 0, False), (204, 1, True), (200, 1, True)]
    endings = [report.state for report in shop.calls.reports if report.state != "running"]
    assert endings == (["failed", "done"] if block == "accept" else [])


def test_a_reply_rolls_the_work_back(shop, receiver):
    def within(request, call):
        with receiver.once(call):
            bill()
            defer("10m")

    def after(request, call):
        with receiver.once(call):
            bill()
        defer("10m")

    assert [shop.post(within), shop.post(after)] == [(424, 0, False)] * 2


def test_a_turn_is_not_done_if_its_work_is_rolled_back_later(shop, receiver):
    def raising(request, call):
        with receiver.once(call):
            bill()
        raise OSError

    def in_a_savepoint(request, call):
        with suppress(OSError), transaction.atomic():
            raising(request, call)

    assert [shop.post(raising), shop.post(in_a_savepoint)] == [(500, 0, False), (204, 0, False)]


def test_an_async_view_waits_for_the_commit_too(shop, receiver):
    customers = [404, 1]

    async def view(request, call):
        async with receiver.once(call):
            await sync_to_async(bill)(customers.pop(0))

    assert [shop.post(view), shop.post(view)] == [(500, 0, False), (204, 1, True)]


def test_a_turn_is_held_until_the_commit_and_done_though_a_hook_fails(shop, receiver):
    holders = []

    def view(request, call):
        transaction.on_commit(lambda: 1 / 0)
        with receiver.once(call):
            bill()
        holders.append(shop.holder().partition(" ")[0] == call.run)

    assert (shop.post(view), holders) == ((500, 1, True), [True])


def test_without_atomic_requests_only_the_views_own_transaction_counts(shop, receiver):
    shop.settings["ATOMIC_REQUESTS"] = False

    def atomic(request, call):
        with transaction.atomic(), receiver.once(call):
            bill(404)

    def plain(request, call):
        with receiver.once(call):
            bill()
        defer("10m")

    assert [shop.post(atomic), shop.post(plain)] == [(500, 0, False), (424, 1, True)]


def test_a_repeat_is_recognised_within_a_test_cases_transaction(shop, receiver):
    def view(request, call):
        with receiver.once(call):
            bill()

    shop.mount(view)
    with closing(connection), transaction.atomic():
        statuses = [Client().post("/job", headers=shop.calls.headers(turn="t")).status_code for _ in range(2)]
        transaction.set_rollback(True)
    assert statuses == [204, 200]
