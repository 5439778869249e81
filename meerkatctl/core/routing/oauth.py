"""The client credentials grant of RFC 6749: how a token is asked for, and what the endpoint's answer means."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import msgspec
from msgspec.structs import replace

from meerkatctl.core import outcomes
from meerkatctl.core.outcomes import Answer, Outcome
from meerkatctl.core.routing.auth import OAuth2, encode_login
from meerkatctl.core.routing.headers import expand
from meerkatctl.core.values import regex, scrubbing
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND

TIMEOUT = 20 * SECOND
TOKEN_LABEL = "the access token"  # among a run's sealed secrets. The spaces keep it apart from every secret's label
_UNSTATED_LIFETIME = HOUR
_HEADERS = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
_SENDABLE = regex.lazy(r"[!-~]+")
_SECONDS = regex.lazy(r"[0-9]{1,18}(\.[0-9]+)?")


class Grant(NamedTuple):
    token: str
    good_for: int  # milliseconds from when it was asked for, and a little less than its lifetime


class Client(NamedTuple):
    """A route's `oauth2`, with its references filled."""

    token_url: str
    id: str
    secret: str
    scope: str | None
    audience: str | None

    @classmethod
    def of(cls, written: OAuth2, secrets: Mapping[str, str]) -> "Client":
        client_id, secret = (expand(value, secrets.get) for value in (written.client_id, written.client_secret))
        return cls(written.token_url, client_id, secret, written.scope, written.audience)

    @property
    def login(self) -> str:
        return encode_login(quote(self.id, safe=""), quote(self.secret, safe=""))

    def request(self, *, login_in_body: bool) -> tuple[dict[str, str], bytes]:
        """The headers and the body that ask for a token."""
        form = {"grant_type": "client_credentials", "scope": self.scope, "audience": self.audience}
        headers = _HEADERS
        if login_in_body:
            form |= {"client_id": self.id, "client_secret": self.secret}
        else:
            headers = headers | {"Authorization": f"Basic {self.login}"}
        return headers, urlencode({name: value for name, value in form.items() if value}).encode()


def may_want_login_in_body(answer: Answer) -> bool:
    """Whether the endpoint did not know the client. The RFC has it read the header, but many read only the body."""
    if answer.status == 400:
        return _fields(answer).get("error") not in ("invalid_scope", "unsupported_grant_type")
    return answer.status == 401


def read_grant(answer: Answer, now: int, secrets: Collection[str]) -> Grant | Outcome:
    """The token that was granted, or else how the calls that waited for it end."""
    if not outcomes.is_success(answer.status):
        failure = outcomes.of_failure(answer, now, secrets)
        reason = f"answered {failure.detail}"
        return replace(no_token(reason, 503), wait=failure.wait) if answer.status in (429, 503) else no_token(reason)
    fields = _fields(answer)
    token, error = fields.get("access_token"), fields.get("error")
    answered = f"answered {outcomes.with_status_line(answer.status)}"
    # The body of a success is never quoted: it may hold a token in a form that is not known here.
    if not (isinstance(token, str) and _SENDABLE.fullmatch(token)):
        said = f"the error {scrubbing.safe_detail(error, secrets)}" if isinstance(error, str) else None
        return no_token(f"{answered}, but with {said or 'no usable access_token in JSON; check the tokenUrl'}")
    if str(fields.get("token_type") or "bearer").lower() != "bearer":
        return no_token(f"{answered}, but its token_type is not Bearer")
    lifetime = _lifetime(str(fields.get("expires_in")))
    return Grant(token, lifetime - min(lifetime // 10, MINUTE))


def no_token(reason: str, status: int = 502) -> Outcome:
    """Never a 504, even if the endpoint hung: that would say that the work may be under way."""
    return outcomes.unanswered(status, f"not sent, because the token endpoint {reason}")


def _lifetime(expires_in: str) -> int:
    """Some endpoints give the seconds as text, and some give 0 for a token that does not expire."""
    seconds = float(expires_in) if _SECONDS.fullmatch(expires_in) else 0
    return min(round(seconds * SECOND), DAY) or _UNSTATED_LIFETIME


def _fields(answer: Answer) -> dict[str, Any]:
    try:
        return msgspec.json.decode(answer.body.decode("utf-8-sig"), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}
