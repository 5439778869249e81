import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import httpx
import pytest
from msgspec.structs import replace

from examples.shop import app as shop
from meerkatctl.receiver import SqliteStore
from meerkatctl.testing import SignedCalls


@pytest.fixture
def meerkat_start():
    return datetime(2030, 5, 1, 12, tzinfo=UTC)


@pytest.fixture(autouse=True)
def books(monkeypatch, tmp_path):
    monkeypatch.setattr(shop, "books", shop.Books())
    monkeypatch.setattr(shop.receiver, "store", SqliteStore(tmp_path / "turns.db"))
    return shop.books


@pytest.fixture
def web(meerkat):
    with httpx.Client(base_url=meerkat.serve(shop.app, route="shop"), trust_env=False, timeout=60) as client:
        yield client


def test_concurrent_requests_leave_one_reminder_and_push_it_back(meerkat, web, books):
    web.post("/carts/42/items/tea")
    meerkat.advance("90m")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda item: web.post(f"/carts/42/items/{item}").status_code, range(16))) == {200}
    meerkat.advance("119m")
    assert books.mails == []
    meerkat.advance("1d")
    assert books.mails == ["Cart 42 is waiting for you"]


def test_a_checkout_cancels_its_reminder_alone(meerkat, web, books):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda cart: web.post(f"/carts/{cart}/items/tea"), [*range(8)] * 2))
        list(pool.map(lambda cart: web.post(f"/carts/{cart}/checkout"), [*range(7)] * 2))
    meerkat.advance("3h")
    assert books.mails == ["Cart 7 is waiting for you"]
    assert len(meerkat.client.runs()) == 1


def test_each_customer_gets_a_report_in_their_own_night(meerkat, web, books):
    web.put("/customers/tokyo-tea", params={"timezone": "Asia/Tokyo"})
    web.put("/customers/lima-cafe", params={"timezone": "America/Lima"})
    meerkat.advance("5h")
    assert books.mails == ["Report of 2030-05-01 for tokyo-tea"]
    meerkat.advance("14h")
    assert books.mails[1:] == ["Report of 2030-05-01 for lima-cafe"]


def test_a_customer_chooses_a_recurrence(meerkat, web, books):
    chosen = {
        "rrule": "FREQ=DAILY;INTERVAL=3;COUNT=2",
        "start": "2030-05-02T09:00:00+02:00",
        "timezone": "Europe/Paris",
    }
    web.put("/subscriptions/tea", params=chosen).raise_for_status()
    refused = web.put("/subscriptions/cups", params=chosen | {"rrule": "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"})
    assert refused.status_code == 422 and "never fires" in refused.text
    meerkat.advance("8d")
    assert books.deliveries == [("tea", datetime(2030, 5, day, 7, tzinfo=UTC)) for day in (2, 5)]


def test_the_digest_loses_no_order_across_an_outage(meerkat, web, books, monkeypatch):
    def order(item):
        meerkat.advance("1h")
        web.post(f"/carts/1/items/{item}")
        web.post("/carts/1/checkout")
        meerkat.advance("23h")

    monkeypatch.setattr(shop, "now", lambda: meerkat.now)
    order("tea")
    route = meerkat.client.route("shop")
    meerkat.client.put_route(replace(route, identity="none"))  # so the shop turns every call away
    order("cup")
    order("pot")
    assert len(meerkat.client.runs(undone=True)) == 2
    meerkat.client.put_route(route)
    order("jam")
    assert books.digests == [["tea"], ["cup", "pot", "jam"]]
    assert meerkat.client.runs(undone=True) == []


def test_billing_falls_on_the_last_business_day(meerkat, web, books):
    meerkat.client.delete_matching({"job": "digest"})  # it would be called on every one of these days
    meerkat.advance("125d")
    assert books.billed == [date(2030, 5, 31), date(2030, 6, 28), date(2030, 7, 31), date(2030, 8, 30)]


def test_billing_waits_for_the_ledger(meerkat, web, books):
    books.is_ledger_open = True
    meerkat.advance(datetime(2030, 5, 31, 16, 15, tzinfo=UTC))
    assert books.billed == []
    books.is_ledger_open = False
    meerkat.advance("5m")
    assert books.billed == [date(2030, 5, 31)]


def test_an_export_reports_its_end(meerkat, web, books):
    books.orders = [shop.Order(items, shop.now()) for items in (["tea"], ["cup", "pot"])]
    export = web.post("/exports").json()
    meerkat.advance()
    assert books.exported == ["tea", "cup,pot"]
    assert [(row.state, row.detail) for row in meerkat.client.runs(export)] == [("done", "2 orders exported")]


def test_an_export_shows_its_progress(meerkat, web, books, monkeypatch):
    books.orders, go_on = [shop.Order([item], shop.now()) for item in ("tea", "slow")], threading.Event()
    monkeypatch.setattr(shop, "write_order", lambda order: order == ["slow"] and go_on.wait(60))
    with meerkat.client.events() as changes:
        export = web.post("/exports").json()
        assert any(meerkat.client.get(export).progress == 50 for _ in changes)
    go_on.set()
    meerkat.advance()
    assert meerkat.client.get(export).last_state == "done"


def test_handlers_verify_and_deduplicate_without_a_daemon(books):
    def post(path, headers):
        web = httpx.AsyncClient(transport=httpx.ASGITransport(shop.app), base_url="http://shop")
        return asyncio.run(web.post(path, json={"cart": "42"}, headers=headers)).status_code

    books.carts["42"] = ["tea"]
    with SignedCalls(shop.receiver) as calls:
        assert [post("/jobs/remind", calls.headers(turn="t1")) for _ in range(2)] == [200, 200]
        assert (post("/jobs/remind", {}), post("/jobs/bill", calls.headers())) == (401, 403)
    assert books.mails == ["Cart 42 is waiting for you"] and books.billed == []
