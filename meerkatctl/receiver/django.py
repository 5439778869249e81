"""The receiver as a Django decorator."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from asgiref.sync import async_to_sync
from django.core.signals import request_finished
from django.db import connections
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from meerkatctl.client.leases import log
from meerkatctl.core.values import scrubbing
from meerkatctl.receiver import Receiver, Reply
from meerkatctl.receiver.turns import Ending, after_transaction

__all__ = ["scheduled"]

View = Callable[..., Any]


def scheduled(receiver: Receiver, *, role: str | None = None) -> Callable[[View], View]:
    """Decorates a view, which is then given the verified `Call` after the request.

    Any `Reply` that it raises is the answer, and None is a 204. The token replaces the CSRF check and a login.
    Within a transaction, a turn is done only once that has committed. Under `ATOMIC_REQUESTS`, a `Reply` rolls it back.
    """

    def decorate(view: View) -> View:
        blocking = async_to_sync(view) if inspect.iscoroutinefunction(view) else view

        @wraps(view)
        def verified(request: HttpRequest, *positional: Any, **named: Any) -> Any:
            try:
                call = receiver.verify(request.headers, request.body, role=role)
                with _ending_with_transactions():
                    answer = blocking(request, call, *positional, **named)
            except Reply as reply:
                _roll_back(verified)
                return HttpResponse(reply.text, "text/plain; charset=utf-8", reply.status, headers=reply.headers)
            return HttpResponse(status=204) if answer is None else answer

        verified.login_required = False  # type: ignore[attr-defined]  # as login_not_required, which needs Django 5.1
        exempt: View = csrf_exempt(verified)
        return exempt

    return decorate


def _roll_back(view: View) -> None:
    """Rolls back what `ATOMIC_REQUESTS` began for this view, which Django would commit for any response."""
    exempt = getattr(view, "_non_atomic_requests", ())
    for database in connections.all():
        if database.settings_dict["ATOMIC_REQUESTS"] and database.in_atomic_block and database.alias not in exempt:
            database.set_rollback(True)


@contextmanager
def _ending_with_transactions() -> Iterator[None]:
    """Makes a block that ends in this view wait for the transactions that are then open."""
    databases, commits = connections.all(), _request.commits  # of this thread: an async block ends on another

    def put_off(end: Ending) -> None:
        if in_transaction := [each for each in databases if each.in_atomic_block]:
            commits.append(_Commit(end, in_transaction))
        else:
            end(True)

    token = after_transaction.set(put_off)
    try:
        yield
    finally:
        after_transaction.reset(token)
        databases.clear()  # a task that outlives the view has a copy of its context, but no part in its transaction


class _Commit:
    """Ends a block when all of these databases have committed, or else when the request is over."""

    def __init__(self, end: Ending, databases: list[Any]) -> None:
        self._end, self._awaited = end, {database: self._hook(database) for database in databases}

    def give_up(self) -> None:
        """Ends a block that still waits. Django forgets a hook at a rollback, and keeps it in a `TestCase`."""
        if self._awaited:
            hooks = [entry[1] for database in self._awaited for entry in database.run_on_commit]
            awaited, self._awaited = self._awaited, {}
            self._end(all(hook in hooks for hook in awaited.values()))

    def _hook(self, database: Any) -> Callable[[], None]:
        def committed() -> None:
            if self._awaited.pop(database, None) and not self._awaited:
                self._end(True)

        database.on_commit(committed, robust=True)
        database.run_on_commit.insert(0, database.run_on_commit.pop())  # a hook that raises skips those after it
        return committed


class _Request(threading.local):
    def __init__(self) -> None:
        self.commits: list[_Commit] = []


def _finish_request(**_: Any) -> None:
    """Ends the blocks whose commit never came. Django has no hook for a rollback, or for a commit that fails."""
    while _request.commits:
        try:
            _request.commits.pop().give_up()
        except Exception as error:  # the answer has gone, and the other blocks must still end
            log.warning("a turn was not released: %s", scrubbing.of_exception(error))


_request = _Request()
request_finished.connect(_finish_request)
