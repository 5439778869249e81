import asyncio
import sys

import pytest

from meerkatctl.client import Invalid, Route
from meerkatctl.system.caller import Caller, CallFailed, Request
from tests.support.certificates import Authority
from tests.support.service import Service


def test_https_is_verified_against_the_routes_authority(node, tmp_path):
    authority, stranger = Authority(tmp_path), Authority(tmp_path, "stranger")
    with Service(authority.server_context()) as service:
        statuses = []
        for ca in (None, stranger.ca.read_text(), authority.ca.read_text()):
            node.client.put_route(Route(id="svc", upstream=service.url, ca=ca))
            statuses.append(node.rows(node.create(), 1)[0].status)
        assert (statuses, len(service.calls)) == ([502, 502, 200], 1)


def test_an_authority_that_is_no_certificate_is_refused(node, service, tmp_path):
    authority = Authority(tmp_path)
    for bad in ("not a certificate", authority.key.read_text()):
        with pytest.raises(Invalid, match="ca:"):
            node.client.put_route(Route(id="svc", upstream=service.url, ca=bad))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps its authorities in files")
def test_only_https_needs_the_systems_certificates(service, tmp_path, monkeypatch):
    async def call(url):
        caller = Caller()
        try:
            return await caller.call(Request("POST", url, {}, b"", 30_000))
        finally:
            await caller.close()

    (tmp_path / "none.pem").touch()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert asyncio.run(call(service.url)).status == 200
    with pytest.raises(CallFailed, match="No CA certificates"):
        asyncio.run(call(service.url.replace("http:", "https:")))
