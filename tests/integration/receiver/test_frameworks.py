"""The same handler under each real framework, called by a real daemon."""

import time
import types
from typing import Annotated

import fastapi
import flask
import flask_wtf
import httpx
import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse
from django.test.utils import override_settings
from django.urls import path

from meerkat_daemon.engine.clock import Clock
from meerkatctl.client import Draft, Route
from meerkatctl.receiver import Call, Receiver, defer
from meerkatctl.receiver import django as for_django
from meerkatctl.receiver import fastapi as for_fastapi
from meerkatctl.receiver import flask as for_flask
from meerkatctl.testing import SignedCalls

FORM = {"body": "shop=north%20pole&day=1&day=2", "content_type": "application/x-www-form-urlencoded"}
SECRET = "whsec_" + "a" * 32


def on_fastapi(receiver, handle, request):
    app = fastapi.FastAPI()

    @app.post("/job")
    def job(call: Annotated[Call, fastapi.Depends(for_fastapi.scheduled(receiver, role="closer"))]):
        handle(call)

    return app


def on_flask(receiver, handle, request):
    app = flask.Flask(__name__)
    app.secret_key = "for the tests"
    flask_wtf.CSRFProtect(app)

    @app.before_request
    def read_the_form():
        flask.g.language = flask.request.form.get("language")

    app.post("/job")(for_flask.scheduled(receiver, role="closer")(handle))
    app.post("/page", endpoint="page")(handle)  # under the same name, which is what Flask-WTF exempts by
    return app


def on_django(receiver, handle, request):
    request.getfixturevalue("django_settings")
    urls = types.ModuleType("urls")
    urls.urlpatterns = [
        path("job", for_django.scheduled(receiver, role="closer")(lambda request, call: handle(call))),
        path("page", lambda request: HttpResponse()),
    ]
    (overridden := override_settings(ROOT_URLCONF=urls)).enable()
    request.addfinalizer(overridden.disable)
    return WSGIHandler()


@pytest.fixture(params=[on_fastapi, on_flask, on_django])
def app(request, meerkat, receiver):
    app = types.SimpleNamespace(done=[], before=[])

    def handle(call):
        with receiver.once(call):
            if app.before:
                app.before.pop(0)()
            app.done.append(call)

    app.url = meerkat.serve(request.param(receiver, handle, request), route="svc")
    app.post = lambda headers: httpx.post(f"{app.url}/job", headers=headers, trust_env=False)
    return app


def job(**fields):
    return Draft(**{"name": "job", "route_id": "svc", "path": "/job", "in_": "1h", "role": "closer"} | fields)


def test_a_call_is_typed_deferred_and_done_once(meerkat, app):
    app.before.append(lambda: defer("10m", "not yet"))
    made = meerkat.client.create(job(body={"n": 1}))
    meerkat.advance("69m")
    assert app.done == [] and "not yet" in meerkat.client.runs(made.id)[0].detail
    meerkat.advance("1m")
    [call], row = app.done, meerkat.client.runs(made.id)[0]
    assert (call.schedule, call.run, call.turn, call.attempt) == (made.id, row.run_id, row.turn_id, 1)
    assert (call.due.timestamp(), call.roles, call.tenant, call.json()) == (made.next_at, {"closer"}, None, {"n": 1})
    assert row.state == "done"


def test_only_a_fresh_token_of_this_daemon_route_and_role_gets_in(meerkat, app, service, monkeypatch):
    def headers_of(route, **fields):
        meerkat.client.put_route(Route(id=route, upstream=service.url, identity="jwt"))
        meerkat.client.create(job(route_id=route, **fields))
        meerkat.advance("1h")
        return dict(service.calls[-1].headers)

    with SignedCalls(Receiver(route="svc")) as another_daemon:
        foreign = another_daemon.headers(roles=["closer"])
    good, other_route, no_role = headers_of("svc"), headers_of("other"), headers_of("svc", role=None)
    monkeypatch.setattr(Clock, "now", lambda self: int(time.time() - 301) * 1000)
    refused = [
        ({}, 401, "no token"),
        (good | {"Authorization": "Bearer nonsense"}, 401, "does not verify"),
        (good | {"Authorization": good["Authorization"][:-8] + "A" * 8}, 401, "does not verify"),
        (good | {"Meerkat-Job-Attempt": "x"}, 401, "header"),
        (headers_of("svc"), 401, "expired"),
        (foreign, 401, "does not publish"),
        (other_route, 401, "another route"),
        (no_role, 403, "closer"),
    ]
    for headers, status, cause in refused:
        answer = app.post(headers)
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text
    assert app.done == []
    assert all(app.post(good).is_success for _ in range(2)) and len(app.done) == 1


def test_a_form_reaches_the_handler_as_it_was_sent(meerkat, app):
    meerkat.client.create(job(**FORM))
    meerkat.advance("1h")
    assert [call.body for call in app.done] == [FORM["body"].encode()]


@pytest.mark.parametrize(("build", "method", "status"), [(on_flask, "POST", 400), (on_django, "GET", 302)])
def test_the_apps_other_views_stay_protected(meerkat, receiver, request, build, method, status):
    url = meerkat.serve(build(receiver, lambda call: None, request), route="svc")
    assert httpx.post(f"{url}/job", trust_env=False).status_code == 401
    assert httpx.request(method, f"{url}/page", trust_env=False).status_code == status


def with_a_form_parameter(receiver, seen, *, keeps_body):
    app = fastapi.FastAPI()
    if keeps_body:
        app.router.route_class = for_fastapi.KeepBody

    @app.post("/job")
    def job(
        call: Annotated[Call, fastapi.Depends(for_fastapi.scheduled(receiver))], shop: Annotated[str, fastapi.Form()]
    ):
        seen.append((shop, call.body))

    return app


def test_fastapi_gives_a_form_parameter_beside_the_call(meerkat, receiver):
    seen = []
    url = meerkat.serve(with_a_form_parameter(receiver, seen, keeps_body=False), route="svc")
    assert httpx.post(f"{url}/job", data={"shop": "forged"}, trust_env=False).status_code == 401
    meerkat.client.create(job(**FORM))
    meerkat.advance("1h")
    assert seen == [("north pole", b"shop=north+pole&day=1&day=2")]


@pytest.mark.parametrize(("keeps_body", "statuses"), [(True, [200, 401]), (False, [503, 503])])
def test_a_signed_form_is_checked_byte_for_byte_or_not_let_in(meerkat, keeps_body, statuses):
    receiver, seen, body = Receiver(route="svc", signing_secret=SECRET), [], FORM["body"].encode()
    url = meerkat.serve(with_a_form_parameter(receiver, seen, keeps_body=keeps_body), route="svc")
    with SignedCalls(receiver) as calls:
        headers = calls.headers(body) | {"Content-Type": FORM["content_type"]}
        answers = [
            httpx.post(f"{url}/job", content=each, headers=headers, trust_env=False) for each in (body, b"shop=x")
        ]
    assert [answer.status_code for answer in answers] == statuses
    assert seen == ([("north pole", body)] if keeps_body else [])
    assert keeps_body or "KeepBody" in answers[0].text
