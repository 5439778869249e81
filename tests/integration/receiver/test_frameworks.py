"""The same handler under each real framework, called by a real daemon."""

import time
import types
from typing import Annotated

import django
import fastapi
import flask
import httpx
import pytest
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.test.utils import override_settings
from django.urls import path

from meerkat_daemon.engine.clock import Clock
from meerkatctl.client import Draft, Route
from meerkatctl.receiver import Call, Receiver, defer
from meerkatctl.receiver import django as for_django
from meerkatctl.receiver import fastapi as for_fastapi
from meerkatctl.receiver import flask as for_flask
from meerkatctl.testing import SignedCalls


def on_fastapi(receiver, handle, request):
    app = fastapi.FastAPI()

    @app.post("/job")
    def job(call: Annotated[Call, fastapi.Depends(for_fastapi.scheduled(receiver, role="closer"))]):
        handle(call)

    return app


def on_flask(receiver, handle, request):
    app = flask.Flask(__name__)
    app.post("/job")(for_flask.scheduled(receiver, role="closer")(handle))
    return app


def on_django(receiver, handle, request):
    if not settings.configured:
        settings.configure(
            ALLOWED_HOSTS=["*"], MIDDLEWARE=["django.middleware.csrf.CsrfViewMiddleware"], LOGGING_CONFIG=None
        )
        django.setup()
    urls = types.ModuleType("urls")
    urls.urlpatterns = [path("job", for_django.scheduled(receiver, role="closer")(lambda request, call: handle(call)))]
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
