"""Calls that a receiver trusts, for a handler's unit test."""

import secrets
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Self
from unittest.mock import patch

import jwt

from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.vault.signer import Signer
from meerkatctl.core.routing import door, webhooks
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.values import moments
from meerkatctl.core.wire import Report
from meerkatctl.receiver import Receiver
from meerkatctl.system import es256


class SignedCalls:
    """Within a `with` block, the receiver trusts this in place of a daemon, and its reports go to `reports`."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver, self._signer = receiver, Signer.generate()
        self.reports: list[Report] = []
        keys = {self._signer.public_jwk["kid"]: jwt.PyJWK(self._signer.public_jwk)}
        self._patch = patch.multiple(receiver, key=keys.get, report=self._record)

    def __enter__(self) -> Self:
        self._patch.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._patch.stop()

    def headers(
        self,
        body: bytes = b"",
        *,
        roles: Collection[str] = (),
        tenant: str | None = None,
        turn: str | None = None,
        attempt: int = 1,
        due: datetime | None = None,
        since: datetime | None = None,
    ) -> dict[str, str]:
        """The headers of one run. Give the same `turn` twice for a retry. `body` matters only if it is signed."""
        run, turn, now = secrets.token_urlsafe(12), turn or secrets.token_urlsafe(12), Clock().now()
        spec = Spec(name="test", route_id=self._receiver.route, tenant_id=tenant)
        jwt = self._signer.unsigned(spec, turn, run, roles, now)
        es256.sign([jwt])
        due_at = moments.rfc3339(moments.from_datetime(due or datetime.now(UTC)))
        since_at = moments.rfc3339(moments.from_datetime(since)) if since else None
        headers = door.job_headers("sch_test", turn, run, attempt, due_at, since_at)
        headers["Authorization"] = f"Bearer {jwt.token}"
        if secret := self._receiver.signing_secret:
            headers |= webhooks.headers([secret], turn, body, now)
        return headers

    def _record(self, schedule_id: str, report: Report, patience: float = 0) -> None:
        self.reports.append(report)
