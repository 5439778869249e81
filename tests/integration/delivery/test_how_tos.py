"""The how-tos that call other people's servers, typed as they are written."""

import re

from tests.support.authorisation import CLIENT_SECRET
from tests.support.certificates import Authority
from tests.support.generated import PROJECT


def commands(page, replacements):
    text = "".join(re.findall(r"```sh\n(.*?)```", (PROJECT / f"docs/how-to/{page}.md").read_text(), re.DOTALL))
    for old, new in replacements.items():
        text = text.replace(old, new)
    lines = text.replace("\\\n", " ").splitlines()
    return [line.partition("meerkatctl ")[2].partition("  #")[0] for line in lines]


def test_call_an_api_with_a_key(sh, service, servers, tmp_path):
    own, clients, log = Authority(tmp_path), Authority(tmp_path, "clients"), tmp_path / "proxy.log"
    addresses = {
        "https://api.mail.example": f"{servers.nginx(service.url, own, clients)} --ca {own.ca}",
        "proxy.internal:3128": f"127.0.0.1:{servers.tinyproxy(log, ('meerkat', 'pr0xy'))}",
    }
    secrets = {"mail-key": "k3y-7f1c\n", "mail-cert": clients.with_key(), "proxy-password": "pr0xy"}
    service.answers((202, {}, b'{"ok": true}'))
    lines = commands("call-an-api-with-a-key", addresses)
    [run] = [line for line in lines if line.startswith("schedule run")]
    for line in lines:
        sh(line, stdin=secrets.get(line.split()[2], ""), code=1 if line == run else 0)  # nginx wants the certificate
    sh(run)
    assert service.call().headers["Authorization"] == "Bearer k3y-7f1c" and "CONNECT" in log.read_text()
    assert service.call().headers["Idempotency-Key"] == service.call().turn
    assert "bearer ${mail-key}" in sh("route show mail").out


def test_call_an_api_with_oauth(sh, service, authorisation):
    service.answers(authorisation.guard)
    addresses = {"https://api.crm.example": service.url, "https://login.crm.example": authorisation.url}
    for line in commands("call-an-api-with-oauth", addresses):
        sh(line, stdin=CLIENT_SECRET)
    assert [form["scope"] for form in authorisation.granted.values()] == ["contacts.read contacts.write"]

    sh("route update crm --auth-oauth2-audience crm --unset auth.oauth2.scope")
    assert sh.json("route show crm")["auth"]["oauth2"].keys() == {"tokenUrl", "clientId", "clientSecret", "audience"}
    assert sh.json("route update crm --auth-bearer '${key}'")["auth"] == {"bearer": "${key}"}
    assert "auth" not in sh.json("route update crm --unset auth")


def test_the_manifest_of_that_page_is_the_same_route(sh, tmp_path):
    page = (PROJECT / "docs/how-to/call-an-api-with-oauth.md").read_text()
    (file := tmp_path / "crm.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    sh(commands("call-an-api-with-oauth", {})[0])
    sh(f"diff -f {file}")
    file.write_text(file.read_text().replace("contacts.read ", ""))
    assert '"scope":"contacts.write"' in sh(f"diff -f {file}", code=3).out
