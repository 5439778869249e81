import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.vault import signer
from meerkatctl.client import Context, Draft, Retry, Route
from meerkatctl.core.routing import webhooks
from meerkatctl.receiver import DONE, Deferred, Receiver, Rejected, Repeated, defer, keys, turns, work
from meerkatctl.testing import Meerkat, SignedCalls
from tests.support.waiting import until

SECRET = "whsec_" + "a" * 32


@pytest.fixture
def called(meerkat, service):
    """Makes a schedule fire, and gives its call's headers."""
    meerkat.client.put_route(Route(id="svc", upstream=service.url, identity="jwt"))
    service.answers(202)

    def call(**fields):
        meerkat.client.create(Draft(name="job", route_id="svc", in_="0s", **fields))
        meerkat.advance(wait_for_work=False)
        return service.calls[-1].headers

    return call


@pytest.fixture
def signed(receiver):
    with SignedCalls(receiver) as calls:
        yield calls


def test_a_rotation_is_followed(meerkat, called, receiver):
    receiver.verify(called())
    meerkat.client.rotate_signing_key(now=True)
    assert receiver.verify(called()).attempt == 1


def test_keys_are_cached_and_unknown_ones_do_not_flood_the_daemon(tmp_path):
    now, fetches = [0], []
    with Meerkat(tmp_path) as daemon:
        cache = keys.Keys(lambda: fetches.append(now[0]) or Context(url=daemon.client.context.url), lambda: now[0])
        key_id = daemon.client.rotate_signing_key().kid
        assert cache.get(key_id) and cache.get(key_id)
        assert [cache.get(f"forged-{number}") for number in range(9)] == [None] * 9
        assert fetches == [0, 0]
    now[0] = keys.FRESH_FOR
    assert cache.get(key_id) and fetches == [0, 0, keys.FRESH_FOR]
    with pytest.raises(Rejected, match="cannot reach") as rejected:
        cache.get("new")
    assert rejected.value.status == 503


def test_a_signed_body_cannot_be_changed_or_swapped():
    receiver = Receiver(route="svc", signing_secret=SECRET)
    with SignedCalls(receiver) as calls:
        headers, other = calls.headers(b"1"), calls.headers(b"2")
        assert receiver.verify(headers, b"1").json() == 1
        for given in (headers, other | {"Authorization": headers["Authorization"]}):
            with pytest.raises(Rejected, match="signature"):
                receiver.verify(given, b"2")


def test_a_signature_names_the_tokens_turn_or_its_run_and_does_not_replace_the_token():
    receiver = Receiver(route="svc", signing_secret=SECRET)
    with SignedCalls(receiver) as calls:
        headers = calls.headers(b"1", turn="t")
        assert headers["webhook-id"] == receiver.verify(headers, b"1").turn == "t"

        def signed_as(identifier):
            return headers | webhooks.headers([SECRET], identifier, b"1", Clock().now())

        assert receiver.verify(signed_as(headers["Meerkat-Job-Run"]), b"1").turn == "t"
        with pytest.raises(Rejected, match="signature"):
            receiver.verify(signed_as("other") | {"Meerkat-Job-Turn": "other"}, b"1")
        with pytest.raises(Rejected, match="no token"):
            receiver.verify(headers | {"Authorization": ""}, b"1")


def test_a_token_cannot_be_used_for_another_turn(receiver, signed):
    headers = signed.headers(turn="signed") | {"Meerkat-Job-Turn": "other", "Meerkat-Job-Run": "other"}
    call = receiver.verify(headers)
    assert call.turn == "signed" and call.run != "other"


def test_a_token_of_another_issuer_is_refused_though_its_key_is_trusted(receiver, signed, monkeypatch):
    monkeypatch.setattr(signer, "CALLER", "another-issuer")
    with pytest.raises(Rejected, match="issuer") as rejected:
        receiver.verify(signed.headers())
    assert rejected.value.status == 401


def test_a_turn_is_done_once_but_again_after_a_failure(receiver, signed):
    first, retry = (receiver.verify(signed.headers(turn="t")) for _ in range(2))
    with suppress(ZeroDivisionError), receiver.once(first):
        with pytest.raises(Deferred), receiver.once(retry):
            pytest.fail("two tries ran at once")
        raise ZeroDivisionError

    async def do():
        async with receiver.once(retry):
            return "done"

    assert asyncio.run(do()) == "done"
    with pytest.raises(Repeated):
        asyncio.run(do())


def test_one_of_many_racing_claims_wins_and_a_dead_holders_claim_lapses(receiver):
    store = receiver.store
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda holder: store.claim("t", str(holder), 60), range(16)))) == 1
    assert [store.claim("u", "dead", -1), store.claim("u", "next", 60)] == ["dead", "next"]
    store.finish("u")
    store.release("u", "next")
    assert store.claim("u", "next", 60) == DONE


def test_a_claim_is_renewed_while_the_work_lasts(receiver, signed, monkeypatch):
    monkeypatch.setattr(turns, "RENEWAL", 0.001)
    call = receiver.verify(signed.headers())
    with receiver.once(call):
        holder = receiver.store.claim(call.turn, "other", 60)
        receiver.store.release(call.turn, holder)
        until(lambda: receiver.store.claim(call.turn, "other", -1) == holder)


def test_work_reports_progress_and_its_end_and_starts_once(meerkat, called, receiver):
    call = receiver.verify(called())
    with receiver.accept(call) as doing:
        with pytest.raises(Repeated) as resend:
            receiver.accept(call)
        doing.progress(40, "4,800 rows")
        until(lambda: meerkat.client.get(call.schedule).run_detail == "4,800 rows")
        doing.result = "12,000 rows"
    with pytest.raises(Repeated) as later:
        receiver.accept(call)
    assert (resend.value.status, later.value.status) == (202, 200)
    assert [(row.state, row.detail) for row in meerkat.client.runs(call.schedule)] == [("done", "12,000 rows")]


def test_work_reports_an_exception_or_a_deferral_and_is_tried_afresh(meerkat, called, receiver, service):
    call = receiver.verify(called(retry=Retry(attempts=3, on=["reported"])))
    with pytest.raises(OSError), receiver.accept(call):
        raise OSError("the disk is full")
    assert meerkat.client.runs(call.schedule)[0].detail == "OSError: the disk is full"
    meerkat.advance("1h", wait_for_work=False)

    async def put_off():
        async with receiver.accept(receiver.verify(service.call(2).headers)):
            defer("10m", "no rates yet")

    asyncio.run(put_off())
    view = meerkat.client.get(call.schedule)
    assert (view.next_cause, view.next_at - meerkat.now.timestamp()) == ("asked", 600)


def test_silent_work_keeps_reporting_and_notices_a_cancel(meerkat, called, receiver, monkeypatch):
    monkeypatch.setattr(work, "HEARTBEAT", 0.001)
    call = receiver.verify(called())
    with receiver.accept(call) as doing:
        meerkat.client.cancel(call.schedule)
        assert doing.stopped.wait(20)
        with suppress(Exception):
            doing.progress(50)
        pytest.fail("the work went on")
    assert meerkat.client.runs(call.schedule)[0].state == "cancelled"
    assert receiver.store.claim(call.turn, "next", 60) == "next"


def test_work_that_leaves_off_at_a_cancel_is_not_remembered_as_done(meerkat, called, receiver, monkeypatch):
    monkeypatch.setattr(work, "HEARTBEAT", 0.001)
    call = receiver.verify(called())
    with receiver.accept(call) as doing:
        meerkat.client.cancel(call.schedule)
        assert doing.stopped.wait(20)
    assert receiver.store.claim(call.turn, "next", 60) == "next"


def test_advance_says_when_accepted_work_never_ends(meerkat, called):
    called()
    meerkat.patience = 0.5
    with pytest.raises(TimeoutError):
        meerkat.advance("1h")
