"""The OAuth 2 access tokens that this node holds. However many calls wait, one request fetches their token."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from meerkat_daemon.db.store import ignore_outcome
from meerkat_daemon.delivery.http.connection import Connection
from meerkatctl.core import outcomes
from meerkatctl.core.outcomes import Answer, Outcome
from meerkatctl.core.routing import oauth
from meerkatctl.core.values import scrubbing
from meerkatctl.core.values.durations import spell
from meerkatctl.system.caller import Caller, CallFailed, CallLost

_MAX_CARRIERS = 10_000


class TokenKey(NamedTuple):
    """What a token was granted for. A new secret or scope, or an organisation's own client, gets another."""

    route_id: str
    client: oauth.Client
    connection: Connection


class _Held(NamedTuple):
    token: str
    good_until: int


class AccessTokens:
    def __init__(self, caller: Caller, now: Callable[[], int], monotonic: Callable[[], int]) -> None:
        self._caller, self._now, self._monotonic = caller, now, monotonic
        self._held: dict[TokenKey, _Held] = {}
        self._fetches: dict[TokenKey, asyncio.Task[str | Outcome]] = {}
        self._carried: OrderedDict[tuple[str, int], str] = OrderedDict()  # by run and attempt

    async def get(self, key: TokenKey, secrets: Sequence[str], patience: int) -> str | Outcome:
        """A token, or else how the call ends unsent. `secrets` are scrubbed from what the endpoint says."""
        held = self._held.get(key)
        if held and self._monotonic() < held.good_until:
            return held.token
        if (fetch := self._fetches.get(key)) is None:
            fetch = self._fetches[key] = asyncio.create_task(self._fetch(key, [*secrets, key.client.login]))
            fetch.add_done_callback(ignore_outcome)
        # A call that gives up, or is cancelled, leaves the fetch to the others.
        await asyncio.wait([fetch], timeout=patience / 1000)
        return fetch.result() if fetch.done() else oauth.no_token(f"did not answer within {spell(patience)}")

    def drop(self, key: TokenKey, token: str) -> None:
        """Forgets a token that a service has refused, unless a newer one has already replaced it."""
        if key in self._held and self._held[key].token == token:
            del self._held[key]

    def note_carried(self, run_id: str, attempt: int, token: str) -> None:
        self._carried[run_id, attempt] = token
        if len(self._carried) > _MAX_CARRIERS:
            self._carried.popitem(last=False)

    def carried_by(self, run_id: str, attempt: int) -> str | None:
        """The token that a recent call of this node carried. Other threads may ask."""
        return self._carried.get((run_id, attempt))

    async def close(self) -> None:
        for fetch in self._fetches.values():
            fetch.cancel()
        await asyncio.gather(*self._fetches.values(), return_exceptions=True)

    async def _fetch(self, key: TokenKey, secrets: Sequence[str]) -> str | Outcome:
        asked_at = self._monotonic()
        try:
            answer = await self._ask(key, login_in_body=False)
            if oauth.may_want_login_in_body(answer):
                answer = await self._ask(key, login_in_body=True)
        except TimeoutError:
            return oauth.no_token(f"did not answer within {spell(oauth.TIMEOUT)}")
        except CallFailed as failure:
            reason = failure.describe(key.client.token_url, key.connection.proxy)
            return oauth.no_token(f"failed: {scrubbing.safe_detail(reason, secrets)}")
        except CallLost:
            return outcomes.UNSENT
        finally:
            del self._fetches[key]
        grant = oauth.read_grant(answer, self._now(), secrets)
        if isinstance(grant, Outcome):
            return grant
        self._held = {other: held for other, held in self._held.items() if asked_at < held.good_until}
        self._held[key] = _Held(grant.token, asked_at + grant.good_for)
        return grant.token

    async def _ask(self, key: TokenKey, *, login_in_body: bool) -> Answer:
        headers, body = key.client.request(login_in_body=login_in_body)
        request = key.connection.request("POST", key.client.token_url, headers, body, oauth.TIMEOUT, True)
        return await self._caller.call(request)
