"""Rotating the signing key, and the vault's."""

from dataclasses import replace

import jwt
import pytest

from meerkat_daemon.errors import CannotStart
from meerkat_daemon.runtime import maintenance, rekeying
from meerkatctl.client import Conflict, Invalid, Report
from meerkatctl.core.values.durations import HOUR, MINUTE
from tests.support.node import ok
from tests.support.process import VAULT_KEY
from tests.support.waiting import until

NEW_KEY = "a-newer-key-for-tests-only"


def published(node):
    return [key["kid"] for key in ok(node.root.get("/.well-known/jwks.json"))["keys"]]


def signing(node, service):
    node.rows(node.create(), 1)
    return jwt.get_unverified_header(service.calls[-1].headers["Authorization"].split()[1])["kid"]


def test_a_new_signing_key_is_published_first_and_the_old_one_dropped_last(node, service):
    node.change_route(identity="jwt")
    [old] = published(node)
    node.client.rotate_signing_key()
    new = node.client.rotate_signing_key().kid  # in place of the one that was waiting
    node.restart(after=HOUR - 1)
    assert (published(node), signing(node, service)) == ([old, new], old)
    node.leap(1)
    assert signing(node, service) == new
    node.leap(5 * MINUTE)
    assert published(node) == [old, new]
    node.leap(MINUTE)
    assert published(node) == [new]


def test_a_rotation_at_once_reaches_every_node(join, service):
    first, second = join("a"), join("b")
    first.change_route(identity="jwt")
    new = first.client.rotate_signing_key(now=True).kid
    assert published(second)[1] == new
    first.stop()
    assert signing(second, service) == new


def test_a_key_file_is_replaced_and_a_crash_halfway_loses_nothing(start_node, service, monkeypatch):
    node = start_node(vault_key=None)
    node.change_route(identity="jwt")
    node.client.put_secret("key", "sealed-value")
    service.answers(202)
    job, kids = node.create(headers={"X-Key": "$key"}), published(node)
    until(lambda: node.client.get(job).run_state == "accepted")
    old_key = node.settings.vault_key_file.read_text()
    with pytest.raises(CannotStart, match="stop it first"):
        maintenance.rekey(node.settings)
    node.stop()
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(rekeying, "move_open_runs", None)
        maintenance.rekey(node.settings)
    node.start().stop()
    assert maintenance.rekey(node.settings).old_key_file.read_text() == old_key
    with pytest.raises(CannotStart, match="does not open"):
        start_node(vault_key=old_key.strip())
    node.start().client.report(job, Report(run=service.call(1).run, state="done", detail="saw sealed-value"))
    assert node.rows(job, 1)[0].detail == "saw [secret]" and published(node) == kids
    node.create(headers={"X-Key": "$key"})
    assert service.call(2).headers["X-Key"] == "sealed-value"


def test_a_rekey_waits_until_every_node_has_the_new_key(join, service):
    behind, ready = join("b"), join("a", vault_key=[NEW_KEY, VAULT_KEY])
    ready.client.put_secret("before", "first-value")
    with pytest.raises(Invalid, match="holds one key"):
        maintenance.rekey(behind.settings)
    with pytest.raises(Conflict, match=r"^b would not open the vault"):
        maintenance.rekey(ready.settings)
    ready.stop()
    behind.create(headers={"A": "$before"})
    assert service.call(1).headers["A"] == "first-value"
    behind.stop()
    maintenance.rekey(ready.start().settings)
    ready.client.put_secret("after", "second-value")
    ready.stop()
    ready.settings = replace(ready.settings, vault_key=NEW_KEY)
    ready.start().create(headers={"A": "$before $after"})
    until(lambda: service.calls[-1].headers["A"] == "first-value second-value")


def test_a_key_that_holds_commas_still_opens_and_can_be_replaced(start_node, monkeypatch):
    with_commas = "a-long-enough-first-part,a-long-enough-second-part,x"
    with monkeypatch.context() as patch:  # the whole text seals the vault
        patch.setattr("meerkat_daemon.runtime.settings._listed_keys", lambda text: [text])
        start_node(vault_key=with_commas).stop()
    start_node(vault_key=with_commas).stop()
    (node := start_node(vault_key=f"{NEW_KEY},{with_commas}")).stop()
    maintenance.rekey(node.settings)
    assert start_node(vault_key=NEW_KEY).client.status()
