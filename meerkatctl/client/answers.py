"""Turns a response into a value, or into the exception that it stands for."""

from typing import TypeVar

import httpx
import msgspec

from meerkatctl.core import errors
from meerkatctl.core.errors import Forbidden, Invalid, Problems, Refusal, RunClosed, Unreachable
from meerkatctl.core.wire import Problem

T = TypeVar("T")


_KINDS = (errors.Malformed, errors.Unauthenticated, Forbidden, errors.NotFound, errors.Conflict, errors.Stale)
_REFUSALS = {kind.status: kind for kind in (*_KINDS, errors.TooLarge, errors.Unavailable)}
_FROM_A_PROXY = {
    413: "a proxy there takes no request of this size; raise its limit (client_max_body_size in nginx)",
    **dict.fromkeys((502, 503, 504), "a proxy there cannot reach the daemon behind it; is meerkatctl serve running?"),
}


def decode(response: httpx.Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=shape)
    except msgspec.DecodeError:
        raise _not_from_a_daemon(response) from None


def refusal_of(response: httpx.Response) -> Refusal:
    problem = decode(response, Problem)
    if problem.stop:
        return RunClosed(problem.error, problem.stop)
    status = response.status_code
    kind = _REFUSALS.get(status, errors.ServerError if status >= 500 else Invalid)
    refusals: list[Refusal] = [kind(each.error, each.field, entry=each.entry) for each in problem.problems or [problem]]
    if len(refusals) == 1:
        return refusals[0]
    return errors.ForbiddenProblems(refusals) if kind is Forbidden else Problems(refusals)


def _not_from_a_daemon(response: httpx.Response) -> Unreachable:
    answer = f"{origin(response.request)} answered {response.status_code}"
    if advice := _FROM_A_PROXY.get(response.status_code):
        return Unreachable(f"{answer}: {advice}")
    return Unreachable(f"{answer}, but not as a meerkatctl daemon does; check the address")


def origin(request: httpx.Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc.decode()}"
