"""The receiver as a Flask decorator."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from flask import Response, current_app, request

from meerkatctl.receiver import Receiver, Reply

__all__ = ["scheduled"]

View = Callable[..., Any]


def scheduled(receiver: Receiver, *, role: str | None = None) -> Callable[[View], View]:
    """The view is given the verified `Call` first. Any `Reply` that it raises is the answer, and None is a 204."""

    def decorate(view: View) -> View:
        @wraps(view)
        def verified(**arguments: Any) -> Any:
            try:
                call = receiver.verify(request.headers, request.get_data(), role=role)
                answer = current_app.ensure_sync(view)(call, **arguments)
            except Reply as reply:
                return Response(reply.text, reply.status, reply.headers, mimetype="text/plain")
            return Response(status=204) if answer is None else answer

        return verified

    return decorate
