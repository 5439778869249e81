"""The receiver as a Flask decorator."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from flask import Flask, Response, current_app, request, request_started

from meerkatctl.receiver import Receiver, Reply

__all__ = ["scheduled"]

View = Callable[..., Any]


def scheduled(receiver: Receiver, *, role: str | None = None) -> Callable[[View], View]:
    """Decorates a view, which is then given the verified `Call` first.

    Any `Reply` that it raises is the answer, and None is a 204. The token takes the place of Flask-WTF's CSRF check.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def verified(**arguments: Any) -> Any:
            try:
                call = receiver.verify(request.headers, request.get_data(), role=role)
                answer = current_app.ensure_sync(view)(call, **arguments)
            except Reply as reply:
                return Response(reply.text, reply.status, reply.headers, mimetype="text/plain")
            return Response(status=204) if answer is None else answer

        # `_prepare` knows the view by this. Flask-WTF exempts by module and name, so no other view is exempted with it.
        verified.__module__ = __name__
        return verified

    return decorate


@request_started.connect
def _prepare(app: Flask, **_: Any) -> None:
    """Exempts a scheduled view from CSRFProtect, and keeps its body from any hook that reads the form.

    A decorator does not know its app, and this signal comes before every `before_request` hook.
    """
    view = app.view_functions.get(request.endpoint or "")
    if getattr(view, "__module__", None) == __name__:
        request.get_data()
        if csrf := app.extensions.get("csrf"):
            csrf.exempt(view)
