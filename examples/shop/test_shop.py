import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import httpx
import pytest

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


def test_billing_falls_on_the_last_business_day(meerkat, web, books):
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
    books.orders = [["tea"], ["cup", "pot"]]
    export = web.post("/exports").json()
    meerkat.advance()
    assert books.exported == ["tea", "cup,pot"]
    assert [(row.state, row.detail) for row in meerkat.client.runs(export)] == [("done", "2 orders exported")]


def test_an_export_shows_its_progress(meerkat, web, books, monkeypatch):
    books.orders, go_on = [["tea"], ["slow"]], threading.Event()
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
