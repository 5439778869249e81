"""The receiver as a Django decorator."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from asgiref.sync import async_to_sync
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from meerkatctl.receiver import Receiver, Reply

__all__ = ["scheduled"]

View = Callable[..., Any]


def scheduled(receiver: Receiver, *, role: str | None = None) -> Callable[[View], View]:
    """Decorates a view, which is then given the verified `Call` after the request.

    Any `Reply` that it raises is the answer, and None is a 204. The token replaces the CSRF check and a login.
    """

    def decorate(view: View) -> View:
        blocking = async_to_sync(view) if inspect.iscoroutinefunction(view) else view

        @wraps(view)
        def verified(request: HttpRequest, *positional: Any, **named: Any) -> Any:
            try:
                call = receiver.verify(request.headers, request.body, role=role)
                answer = blocking(request, call, *positional, **named)
            except Reply as reply:
                return HttpResponse(reply.text, "text/plain; charset=utf-8", reply.status, headers=reply.headers)
            return HttpResponse(status=204) if answer is None else answer

        verified.login_required = False  # type: ignore[attr-defined]  # as login_not_required, which needs Django 5.1
        exempt: View = csrf_exempt(verified)
        return exempt

    return decorate
