"""Verifies a call, and gives the blocks in which its work is done."""

import os
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Protocol

import jwt

from meerkatctl.client import contexts
from meerkatctl.client.client import Client
from meerkatctl.client.contexts import Context
from meerkatctl.core.errors import Invalid, Unreachable
from meerkatctl.core.routing import webhooks
from meerkatctl.core.routing.door import CALLER
from meerkatctl.core.values import moments
from meerkatctl.core.wire import Report
from meerkatctl.receiver.calls import Call
from meerkatctl.receiver.keys import Keys
from meerkatctl.receiver.replies import Rejected, seconds_of
from meerkatctl.receiver.stores import Store
from meerkatctl.receiver.turns import Claim, Once
from meerkatctl.receiver.work import Work


class Headers(Protocol):
    def items(self) -> Iterable[tuple[str, str]]: ...


class Receiver:
    """Takes the calls of one route, whose identity must be `jwt`. Make one, and keep it.

    `url` is the daemon's internal plane. Without it, that is found as the command line does, at the first call.
    Reports need a `schedules` token, from `context` or found in the same way. `store` is where turns are remembered.
    With `signing_secret`, the value of one of the route's signing secrets, the body is verified too.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        route: str,
        store: Store | None = None,
        signing_secret: str | None = None,
        context: Context | str | None = None,
    ) -> None:
        self.route, self.store, self.signing_secret = route, store, signing_secret
        if signing_secret is not None:
            webhooks.check_secret("that was given", signing_secret)
        self._url, self._context = url, context
        self._keys = Keys(self._locate)

    def verify(self, headers: Headers, body: bytes = b"", *, role: str | None = None) -> Call:
        """Verifies a call. Raises `Rejected` unless the daemon made it for this route, with any `role` given."""
        given = {name.lower(): value for name, value in headers.items()}
        call = _call(given, self._claims(given.get("authorization", "")), body)
        ids = call.turn, call.run  # services are upgraded first, and an older daemon signs under the run's
        if self.signing_secret and not webhooks.is_signed(self.signing_secret, ids, body, given):
            raise Rejected(401, "the body's signature is missing, old or wrong; check the route's signingSecrets")
        if role is not None and role not in call.roles:
            raise Rejected(403, f"this endpoint wants the role {role}; give it to the schedule")
        return call

    def once(self, call: Call) -> Once:
        """A block that is done once for a turn. A repeat raises `Repeated`, and a retry after an exception goes in."""
        if self.store is None:
            raise ValueError("once needs somewhere to remember turns; give the Receiver a store")
        return Once(self.store, call)

    def accept(self, call: Call, *, begin_within: str | timedelta = "24h", answered: bool = False) -> Work:
        """Gives the block for long work. Call it before you answer 202. With a store, a repeat raises a `Reply`.

        The run's lease is kept from now on, unless the block is dropped or is not entered within `begin_within`.
        Where the 202 has been sent already, as in a queue's worker, give `answered`: that `Reply` is then reported too.
        """
        claim = None if self.store is None else Claim(self.store, call, is_accepted=True)
        return Work(call, self.report, claim, seconds_of(begin_within), answered)

    def key(self, key_id: str) -> jwt.PyJWK | None:
        """One of the daemon's public keys. They are cached, and fetched again for an id that is new."""
        return self._keys.get(key_id)

    def report(self, schedule_id: str, report: Report, patience: float = 60) -> None:
        """As `Client.report`."""
        with Client(self._context, timeout=10) as client:
            client.report(schedule_id, report, patience=patience)

    def _claims(self, authorization: str) -> dict[str, Any]:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token.isascii():
            raise Rejected(401, f"the call has no token; see that route {self.route} has the identity jwt")
        try:
            if (key := self.key(jwt.get_unverified_header(token).get("kid", ""))) is None:
                raise Rejected(401, "the token was signed by a key that the daemon does not publish")
            return jwt.decode(token, key, ["ES256"], {"require": ["exp", "jti"]}, audience=self.route, issuer=CALLER)
        except jwt.InvalidAudienceError:
            raise Rejected(401, f"the token is for another route than {self.route}") from None
        except jwt.PyJWTError as error:
            raise Rejected(401, f"the token does not verify: {error}") from None

    def _locate(self) -> Context:
        context = self._context
        url = self._url or (None if context else os.environ.get("MEERKAT_URL"))  # verifying needs no token
        if url and not context:
            return Context(url=url, ca=os.environ.get("MEERKAT_CA") or None)
        context = contexts.resolve(context)[1]
        if not (url := url or context.url):
            raise Unreachable("the daemon's internal plane is not known; set MEERKAT_URL")
        return Context(url=url, ca=context.ca)


def _call(headers: dict[str, str], claims: dict[str, Any], body: bytes) -> Call:
    """Builds the call. What the token says wins over a header, which anyone who holds the token could change."""
    since = headers.get("meerkat-job-since")
    try:
        return Call(
            schedule=headers["meerkat-job"],
            run=claims["jti"],
            turn=claims["turn"],
            attempt=int(headers["meerkat-job-attempt"]),
            due=moments.to_datetime(moments.parse(headers["meerkat-job-due"])),
            since=moments.to_datetime(moments.parse(since)) if since else None,
            roles=frozenset(claims.get("roles", ())),
            tenant=claims.get("tenant"),
            body=body,
        )
    except (KeyError, ValueError, Invalid):
        raise Rejected(401, "a Meerkat-Job header is missing or changed; see that no proxy drops it") from None
