"""Signs a call's body as Standard Webhooks does, so that its libraries verify it in any language."""

from collections.abc import Iterable

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import regex
from meerkatctl.core.values.moments import to_datetime

_LEAST_BYTES = 24  # as Standard Webhooks asks
_ADVICE = "make one with: echo whsec_$(openssl rand -base64 32)"
_SECRET = regex.lazy(r"(whsec_)?(?=[^=]{2})([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2,3}={0,2})?")


def check_secret(name: str, value: str) -> str:
    if not _SECRET.fullmatch(value):
        raise Invalid(f"the signing secret {name} is not base64; {_ADVICE}")
    return value


def check_new_secret(name: str, value: str) -> None:
    """Refuses a new signing secret that is malformed or too short. A short one that already signs is left alone."""
    size = len(check_secret(name, value).removeprefix("whsec_").rstrip("=")) * 3 // 4
    if size < _LEAST_BYTES:
        raise Invalid(f"the signing secret {name} has under {_LEAST_BYTES} bytes, so it could be guessed; {_ADVICE}")


def headers(secrets: Iterable[str], turn_id: str, body: bytes, now: int) -> dict[str, str]:
    """The headers that sign a body. `webhook-id` is the turn's, since the standard wants it the same on every try."""
    from standardwebhooks import Webhook  # only a route that signs pays for the import

    signatures = (Webhook(secret).sign(turn_id, to_datetime(now), body) for secret in secrets)
    return {"webhook-id": turn_id, "webhook-timestamp": str(now // 1000), "webhook-signature": " ".join(signatures)}


def is_signed(secret: str, ids: tuple[str, ...], body: bytes, given: dict[str, str]) -> bool:
    """Whether the body was signed just now, under one of these `ids`. `given` are the call's headers, in lower case."""
    from standardwebhooks import Webhook, WebhookVerificationError

    try:
        Webhook(secret).verify(body, given, json_parse=False)
    except (WebhookVerificationError, ValueError):
        return False
    return given["webhook-id"] in ids
