"""Upstreams that have names. The system's resolver is replaced, and every address is a socket of the test's own."""

import asyncio
import gc
import socket
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from meerkatctl.system.caller import Caller, CallFailed, Request
from meerkatctl.system.resolver import Resolver
from meerkatctl.system.shortage import Shortage
from tests.support.certificates import Authority
from tests.support.service import Service
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has many loopback addresses")

FIRST, SECOND = "127.0.0.1", "127.0.0.2"


class Names:
    """Knows the names in `addresses`, and answers for those in `slow` only once it is `released`."""

    def __init__(self):
        self.addresses, self.slow, self.asked, self.released = {}, set(), [], threading.Event()

    def getaddrinfo(self, name, *_, **__):
        name = name.decode() if isinstance(name, bytes) else name
        self.asked.append(name)
        if name in self.slow:
            self.released.wait(60)
        if name not in self.addresses:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [
            (socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0))
            for address in self.addresses[name]
        ]


@pytest.fixture
def names(monkeypatch):
    names = Names()
    monkeypatch.setattr(socket, "getaddrinfo", names.getaddrinfo)
    yield names
    names.released.set()


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def tls_for(authority, name):
    """A server's context whose certificate has only that name. The certificate is its own authority."""
    key = serialization.load_pem_private_key(authority.key.read_bytes(), None)
    subject, now, day = x509.Name.from_rfc4514_string("CN=service"), datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), True).sign(key, hashes.SHA256())
    authority.certificate.write_bytes(signed.public_bytes(serialization.Encoding.PEM))
    return authority.server_context(), authority.certificate.read_text()


def post(url, host=None, ca=None, timeout=30_000, body=b""):
    return Request("POST", url, {"Host": host} if host else {}, body, timeout, ca)


def call(request, caller=None):
    return asyncio.run((caller or Caller()).call(request))


def test_names_that_hang_are_looked_up_once_each_and_delay_no_other(names, service):
    names.slow = {f"slow-{number}.test" for number in range(40)}  # more than a usual pool has threads
    names.addresses = {name: [FIRST] for name in [*names.slow, "healthy.test"]}

    async def call_all():
        async with Caller() as caller:
            hanging = [caller.call(post(f"http://{name}:{service.port}")) for name in [*names.slow] * 3]
            waiting = asyncio.gather(*hanging)
            await asyncio.sleep(0)
            assert (await caller.call(post(f"http://healthy.test:{service.port}"))).status == 200
            assert len(service.calls) == 1
            await asyncio.to_thread(until, lambda: names.slow <= set(names.asked))
            assert set(Counter(names.asked).values()) == {1}
            names.released.set()
            assert {answer.status for answer in await waiting} == {200}

    asyncio.run(call_all())


def test_calls_that_give_up_on_a_lookup_start_no_other(names, service, monkeypatch):
    names.slow, caller, url = {"localhost"}, Caller(), f"http://localhost:{service.port}"
    with pytest.raises(TimeoutError):
        call(post(url, timeout=20), caller)
    monkeypatch.setattr("meerkatctl.system.caller.CONNECT_TIMEOUT", 20)
    with pytest.raises(CallFailed, match=r"504.*name was not resolved within"):
        call(post(url), caller)
    assert until(lambda: names.asked) == ["localhost"]


def test_threads_with_their_own_loops_share_a_caller(names, service):
    names.addresses, caller = {"localhost": [FIRST]}, Caller()  # as those of `listen --forward` do
    with ThreadPoolExecutor(8) as threads:
        answers = threads.map(lambda _: call(post(f"http://localhost:{service.port}"), caller), range(16))
        assert [answer.status for answer in answers] == [200] * 16


def test_an_unknown_name_fails_until_it_is_known(names, service):
    caller, request = Caller(), post(f"http://LocalHost:{service.port}")
    with pytest.raises(CallFailed, match=r"502.*Name or service not known"):
        call(request, caller)
    names.addresses["localhost"] = [FIRST]
    assert call(request, caller).status == 200
    assert service.call().headers["Host"] == f"localhost:{service.port}"


def test_an_address_is_not_looked_up(names, service):
    assert (call(post(service.url)).status, names.asked) == (200, [])


def test_a_lookup_that_gets_no_thread_is_a_shortage(names, service, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    names.addresses, caller, request = {"localhost": [FIRST]}, Caller(), post(f"http://localhost:{service.port}")
    with monkeypatch.context() as short, pytest.raises(Shortage):
        short.setattr(threading.Thread, "start", refuse)
        call(request, caller)
    assert call(request, caller).status == 200


@pytest.mark.parametrize("named", [None, "localhost", "orders.test"], ids=["http", "upstream", "host"])
@pytest.mark.parametrize(("up", "down"), [(FIRST, SECOND), (SECOND, FIRST)])
def test_every_address_is_tried(names, authority, named, up, down):
    tls, ca = tls_for(authority, named) if named else (None, None)
    names.addresses, caller = {"localhost": [FIRST, SECOND]}, Caller()
    with Service(tls, up) as service:
        request = post(service.url.replace(up, "localhost"), "orders.test", ca)
        service.answers((200, {"Connection": "close"}, b""))
        with Service(tls, down, service.port) as other:
            other.answers((200, {"Connection": "close"}, b""))
            assert call(request, caller).status == 200
        assert [call(request, caller).status for _ in range(2)] == [200, 200]
    with pytest.raises(CallFailed, match="Connection refused"):
        call(request, caller)


def test_an_address_that_is_silent_is_passed_over_and_then_tried_last(names, authority):
    tls, ca = tls_for(authority, "localhost")
    names.addresses, caller = {"localhost": [FIRST, SECOND]}, Caller()
    with Service(tls, SECOND) as service, socket.create_server((FIRST, service.port)) as silent:
        request = post(f"https://localhost:{service.port}", ca=ca)
        assert [call(request, caller).status for _ in range(2)] == [200, 200]
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_call_that_was_sent_goes_to_no_other_address(names, service):
    names.addresses["localhost"] = [FIRST, SECOND]
    service.answers(None)
    with Service(None, SECOND, service.port) as other, pytest.raises(CallFailed, match="connection closed"):
        call(post(f"http://localhost:{service.port}"))
    assert (len(service.calls), other.calls) == (1, [])


def test_a_host_that_is_an_address_never_takes_the_call_from_the_upstream(names, authority):
    tls, ca = authority.server_context(), authority.ca.read_text()  # for FIRST
    names.addresses = {"localhost": [FIRST], SECOND: [SECOND]}
    with Service(tls) as service, Service(tls, SECOND, service.port) as upstream:
        with pytest.raises(CallFailed, match="not valid for name"):
            call(post(upstream.url, FIRST, ca))
        assert service.calls == []
        assert call(post(f"https://localhost:{service.port}", FIRST, ca)).status == 200


def test_a_call_that_failed_does_not_keep_its_body_until_the_next_collection(names):
    names.addresses["localhost"] = [FIRST, SECOND]
    with Service() as stopped, Service(None, SECOND, stopped.port):
        pass

    async def fail_twice():
        caller, body = Caller(), bytes(1000)
        before = sys.getrefcount(body)
        for host in ("localhost", FIRST):
            try:
                await caller.call(post(f"http://{host}:{stopped.port}", body=body))
            except CallFailed:
                continue
        await asyncio.to_thread(until, lambda: sys.getrefcount(body) == before)

    gc.disable()
    try:
        asyncio.run(fail_twice())
    finally:
        gc.enable()


def test_a_name_in_use_is_refreshed_without_a_wait_and_an_idle_one_is_forgotten(names):
    now = [0.0]
    resolver = Resolver(lambda: now[0])
    names.addresses["orders.test"] = [FIRST]
    assert resolver.look_up("orders.test").result(20) == (FIRST,)
    assert (resolver.known("orders.test"), len(names.asked)) == ((FIRST,), 1)

    names.slow, names.addresses["orders.test"] = {"orders.test"}, [SECOND]
    for _ in range(20):
        now[0] += 2
        assert resolver.known("orders.test") == (FIRST,)
    names.released.set()
    until(lambda: resolver.known("orders.test") == (SECOND,))
    assert len(names.asked) == 2

    now[0] += 60
    assert resolver.known("orders.test") == ()


def test_a_name_that_has_gone_is_forgotten_though_it_is_in_use(names):
    now = [0.0]
    resolver = Resolver(lambda: now[0])
    names.addresses["orders.test"] = [FIRST]
    resolver.look_up("orders.test").result(20)
    names.addresses.clear()
    now[0] += 2
    until(lambda: resolver.known("orders.test") == ())


def test_the_families_of_addresses_take_turns(names):
    names.addresses["orders.test"] = ["2001:db8::1", "2001:db8::2", "2001:db8::3", FIRST, SECOND, FIRST]
    found = Resolver().look_up("orders.test").result(20)
    assert found == ("2001:db8::1", FIRST, "2001:db8::2", SECOND, "2001:db8::3")
