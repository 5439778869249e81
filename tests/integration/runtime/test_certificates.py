"""Certificates as people make them with openssl. Each one works, or the message says how to make one that does."""

import re
import shlex
import ssl
import subprocess

import pytest

from meerkat_daemon import Daemon, Launcher, Settings
from meerkatctl.client import Client, Context, Route, Unreachable
from tests.support.process import MEERKATCTL
from tests.support.service import Service
from tests.support.waiting import until

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
FOR_LOOPBACK = "subjectAltName=IP:127.0.0.1"


@pytest.fixture
def openssl(need_program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = need_program("openssl")
    return lambda line: subprocess.run([program, *shlex.split(line)], check=True, capture_output=True)


@pytest.fixture
def issue(openssl, tmp_path):
    """Has a plain `openssl req -x509` authority, ca.pem, sign cert.pem."""

    def issue(extension):
        openssl(f"req -x509 {NEW_KEY} -subj /CN=authority -keyout ca.key -out ca.pem")
        openssl(f"req {NEW_KEY} -subj /CN=127.0.0.1 -keyout key.pem -out request.pem")
        (tmp_path / "extensions").write_text(extension)
        extensions = "-extfile extensions" if extension else ""
        openssl(f"x509 -req -in request.pem -CA ca.pem -CAkey ca.key {extensions} -out cert.pem")

    return issue


@pytest.fixture
def call_with(start_node, tmp_path):
    """Calls a service that shows cert.pem, through a route that trusts `ca`."""
    node = start_node()

    def call(ca, **route):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("cert.pem", "key.pem")
        with Service(context) as service:
            node.client.put_route(Route(id="svc", upstream=service.url, ca=(tmp_path / ca).read_text(), **route))
            return node.rows(node.create(), 1)[0]

    return call


def follow_the_advice(openssl, message):
    command = (
        re.search(r"openssl (.*ADDRESS)$", message)[1].replace("NAME", "localhost").replace("ADDRESS", "127.0.0.1")
    )
    openssl(f"{command} {NEW_KEY} -subj /CN=service -keyout key.pem -out cert.pem")


@pytest.mark.parametrize("extensions", [f"-addext {FOR_LOOPBACK}", "-addext basicConstraints=CA:FALSE"])
def test_a_self_signed_certificate_that_cannot_be_used_comes_with_advice_that_works(openssl, call_with, extensions):
    openssl(f"req -x509 {NEW_KEY} -subj /CN=127.0.0.1 {extensions} -keyout key.pem -out cert.pem")
    follow_the_advice(openssl, call_with("cert.pem").detail)
    assert call_with("cert.pem").state == "done"


def test_a_certificate_without_extensions_comes_with_advice(issue, call_with):
    issue("")
    assert "subjectAltName" in call_with("ca.pem").detail


def test_a_route_that_trusts_the_leaf_is_told_to_trust_its_authority(issue, call_with):
    issue(FOR_LOOPBACK)
    assert "the authority that signed" in call_with("cert.pem").detail
    assert call_with("ca.pem").state == "done"


@pytest.mark.parametrize(
    ("name", "status"), [("DNS:orders.test", 200), ("IP:127.0.0.1", 200), ("DNS:stranger.test", 502)]
)
def test_a_certificate_may_name_the_routes_host_or_its_upstream(issue, call_with, name, status):
    issue(f"subjectAltName={name}")
    assert [call_with("ca.pem", host="orders.test:8443").status for _ in range(2)] == [status] * 2


def tls_only(tmp_path, **more):
    ports = {"internal_tls_port": 0, "console_tls_port": 0}
    return Settings(data_dir=tmp_path, tls_cert="cert.pem", tls_key="key.pem", tls_only=True, drain=0, **ports, **more)


def test_the_saved_context_and_launchers_reach_a_daemon_whose_certificate_an_authority_signed(issue, tmp_path):
    issue(FOR_LOOPBACK)
    settings = tls_only(tmp_path, launchers={"etl": Launcher((*MEERKATCTL, "listen", "--", "true"))})
    with Daemon(settings, save_context=True), Client("local") as client:
        job = client.create({"name": "job", "target": {"launcher": "etl"}, "every": "P1D"}).id
        assert until(lambda: client.runs(job))[0].state == "done"


def test_a_plain_authority_is_trusted_under_the_strict_checks_of_newer_pythons(issue, tmp_path, monkeypatch):
    def as_in_python_3_13(*arguments, **options):
        context = create_default_context(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    issue(FOR_LOOPBACK)
    create_default_context = ssl.create_default_context
    with Daemon(tls_only(tmp_path)) as daemon, daemon.client() as own:
        monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
        with Client(Context(url=own.context.url, token=own.context.token, ca="ca.pem")) as client:
            assert client.schedules() == []


def test_a_client_is_told_how_to_make_a_certificate_for_its_address(issue, openssl, tmp_path):
    issue("subjectAltName=DNS:elsewhere.test")
    with Daemon(tls_only(tmp_path)) as daemon, daemon.client() as client, pytest.raises(Unreachable) as caught:
        client.status()
    follow_the_advice(openssl, str(caught.value))
    with Daemon(tls_only(tmp_path)) as daemon, daemon.client() as client:
        assert client.schedules() == []
