"""Client certificates, against nginx, and proxies, against tinyproxy."""

import pytest
from cryptography.hazmat.primitives import serialization

from meerkatctl.client import Auth, Conflict, Invalid, OAuth2, Route
from tests.support.authorisation import CLIENT_ID, CLIENT_SECRET
from tests.support.certificates import PEM, Authority
from tests.support.process import Process
from tests.support.service import Service
from tests.support.waiting import until

LOGIN = "meerkat", "pr0xy-7f1c"


def first_row(node):
    return node.rows(node.create(), 1)[0]


def test_nginx_gets_the_certificate_that_it_demands(start_node, service, servers, tmp_path):
    own, clients, stranger = (Authority(tmp_path, name) for name in ("own", "clients", "stranger"))
    node = start_node()
    node.change_route(upstream=servers.nginx(service.url, own, clients), ca=own.ca.read_text())
    assert "No required SSL certificate" in first_row(node).detail
    node.change_route(client_cert="mtls")
    assert "has its client certificate in the secret mtls, which is missing" in first_row(node).detail
    untidy = f"Bag Attributes\n{clients.key.read_text()}{clients.ca.read_text()}{clients.certificate.read_text()}"
    for pem, status in ((clients.with_key(), 200), (stranger.with_key(), 400), (untidy.replace("\n", "\r\n"), 200)):
        node.client.put_secret("mtls", pem)
        assert first_row(node).status == status
    with pytest.raises(Conflict, match="used by route svc"):
        node.client.delete_secret("mtls")
    node.change_route(client_cert=None)
    assert first_row(node).status == 400  # no connection that showed it is used again
    assert "several lines" in node.rows(node.create(headers={"X-Leak": "$mtls"}), 1)[0].detail


def test_a_certificate_that_cannot_be_used_is_refused_whichever_is_written_first(start_node, tmp_path):
    client, mine, other = start_node().client, Authority(tmp_path), Authority(tmp_path, "other")
    locked = serialization.load_pem_private_key(mine.key.read_bytes(), None).private_bytes(
        PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"passphrase")
    )
    client.put_route(Route(id="early", upstream="https://api.example", client_cert="later"))
    for pem, reason in [
        (mine.certificate.read_text(), "does not hold a certificate and its key"),
        (mine.certificate.read_text() + other.key.read_text(), "is not its certificate's"),
        (mine.certificate.read_text() + locked.decode(), "is encrypted"),
    ]:
        with pytest.raises(Invalid, match=f"value: .*{reason}"):
            client.put_secret("later", pem)
        client.put_secret("first", pem)
        with pytest.raises(Invalid, match=f"clientCert: .*{reason}"):
            client.put_route(Route(id="late", upstream="https://api.example", client_cert="first"))


@pytest.mark.parametrize("is_secure", [False, True])
def test_calls_go_through_the_proxy_with_its_login(start_node, servers, tmp_path, is_secure):
    node, authority, log = start_node(), Authority(tmp_path), tmp_path / "proxy.log"
    proxy = f"localhost:{servers.tinyproxy(log, LOGIN)}"
    node.client.put_secret("proxy", LOGIN[1])
    with Service(authority.server_context() if is_secure else None) as service:
        node.change_route(upstream=service.url, ca=authority.ca.read_text(), proxy=f"http://{proxy}")
        refused = first_row(node)
        assert refused.status == 502 and f"through the proxy http://{proxy}" in refused.detail
        node.change_route(proxy=f"http://{LOGIN[0]}:${{proxy}}@{proxy}")
        assert first_row(node).state == "done"
        assert (f"CONNECT 127.0.0.1:{service.port}" if is_secure else f"POST {service.url}/jobs") in log.read_text()
        node.client.put_secret("proxy", "wrong-7f1c")
        assert first_row(node).state == "failed"
        assert [call.headers["Proxy-Authorization"] for call in service.calls] == [None]
    node.client.put_secret("proxy", LOGIN[1])
    with Service(authority.server_context() if is_secure else None) as stopped:
        node.change_route(upstream=stopped.url)
    down = first_row(node)
    assert ("the proxy would not connect" in down.detail) if is_secure else (down.status == 500)
    servers.close()
    assert "Connection refused" in first_row(node).detail


def test_only_the_proxy_looks_up_the_services_name_and_its_password_is_scrubbed(start_node, service):
    node = start_node()
    service.answers(lambda handler: (403, {}, f"{handler.headers['Proxy-Authorization']} {LOGIN[1]}".encode()))
    node.client.put_secret("proxy", LOGIN[1])
    node.change_route(upstream="http://api.invalid", proxy=service.url.replace("//", "//me:${proxy}@"))
    assert first_row(node).detail == "403 Forbidden: Basic [secret] [secret]"
    assert service.call().path == "http://api.invalid/jobs/close"


def test_the_second_process_does_all_of_it_for_the_token_and_the_call(service, servers, authorisation, tmp_path):
    own, clients, log = Authority(tmp_path), Authority(tmp_path, "clients"), tmp_path / "proxy.log"
    api, login = (servers.nginx(url, own, clients) for url in (service.url, authorisation.url))
    service.answers(authorisation.guard)
    route = Route(
        id="svc",
        upstream=api,
        ca=own.ca.read_text(),
        client_cert="mtls",
        proxy=f"http://{LOGIN[0]}:${{proxy}}@127.0.0.1:{servers.tinyproxy(log, LOGIN)}",
        auth=Auth(oauth2=OAuth2(token_url=f"{login}/oauth/token", client_id=CLIENT_ID, client_secret="${crm}")),
    )
    with Process(tmp_path) as daemon:
        for name, value in {"mtls": clients.with_key(), "proxy": LOGIN[1], "crm": CLIENT_SECRET}.items():
            daemon.client.put_secret(name, value)
        daemon.client.put_route(route)
        job = daemon.client.create({"name": "job", "routeId": "svc", "every": "PT1H"}).id
        assert until(lambda: daemon.client.runs(job))[0].detail == "200 OK"
        assert not daemon.client.status().nodes[0].notice
    assert all(f"CONNECT {url.removeprefix('https://')}" in log.read_text() for url in (api, login))
    assert not any(secret in daemon.log.read_text() for secret in (LOGIN[1], CLIENT_SECRET, *authorisation.granted))
