"""A route's `auth`: the credentials by which someone else's server knows the caller."""

from base64 import b64encode
from collections.abc import Mapping
from functools import partial
from typing import Annotated

from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing.addresses import check_token_url
from meerkatctl.core.routing.headers import expand, sole_reference
from meerkatctl.core.values import decoding
from meerkatctl.core.values.declarations import Kind, declare
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import check_line

_REFERENCE = "'${SECRET}'"
_ADVICE = "store it with meerkatctl secret set NAME, and write '${NAME}' in single quotes"
_check_text = partial(check_line, limit=1000, least=1)


def _check_credential(text: str) -> str:
    """Requires a vault reference. The refusal does not quote the text, which may be the credential itself."""
    if not sole_reference(text) or len(text) > 1000:
        raise Invalid(f"it must be a vault reference; {_ADVICE}")
    return text


def _check_user(user: str) -> str:
    if ":" in _check_text(user):
        raise Invalid("it holds a colon, which basic authentication cannot send; give the password apart")
    return user


class BasicAuth(Wire, kw_only=True):
    """HTTP basic authentication. For an API that takes its key as the user, make that the reference."""

    user: Annotated[str, declare(Kind.TEXT, "The user, for basic authentication.", _check_user, metavar="NAME")] = ""
    password: Annotated[
        str | None, declare(Kind.TEXT, "That user's password.", _check_credential, metavar=_REFERENCE)
    ] = None


class OAuth2(Wire, kw_only=True):
    """The client credentials grant of OAuth 2. It needs `token_url`, `client_id` and `client_secret`."""

    token_url: Annotated[
        str, declare(Kind.TEXT, "Where to get an OAuth 2 access token.", check_token_url, metavar="URL")
    ] = ""
    client_id: Annotated[str, declare(Kind.TEXT, "The client that asks for it.", _check_text, metavar="ID")] = ""
    client_secret: Annotated[
        str, declare(Kind.TEXT, "That client's secret.", _check_credential, metavar=_REFERENCE)
    ] = ""
    scope: Annotated[str | None, declare(Kind.TEXT, "The scopes to ask for, with spaces between.", _check_text)] = None
    audience: Annotated[str | None, declare(Kind.TEXT, "The API that the token is for.", _check_text)] = None


def _check_basic(basic: BasicAuth) -> BasicAuth:
    decoding.check_group(basic)
    if not (basic.password or sole_reference(basic.user)):
        raise Invalid(f"password: it is required, unless the user is a vault reference; {_ADVICE}")
    return basic


class Auth(Wire, kw_only=True):
    """A route's credentials: exactly one of these. Each key, password or client secret is written `${name}`."""

    bearer: Annotated[
        str | None, declare(Kind.TEXT, "A key to send as a bearer token.", _check_credential, metavar=_REFERENCE)
    ] = None
    basic: Annotated[BasicAuth | None, declare(Kind.GROUP, "A user and a password.", _check_basic)] = None
    oauth2: Annotated[OAuth2 | None, declare(Kind.GROUP, "An OAuth 2 client.", decoding.check_group)] = None


def check_auth(auth: Auth) -> Auth:
    kinds = [kind for kind in (auth.bearer, auth.basic, auth.oauth2) if kind]
    if not kinds:
        raise Invalid(f"it is empty; give one of bearer, basic and oauth2. For a key, {_ADVICE}")
    if len(kinds) > 1:
        raise Invalid("it takes only one of bearer, basic and oauth2; keep one")
    return decoding.check_group(auth)


def sent_values(auth: Auth) -> list[str]:
    """Its values that may refer to the vault, apart from a client secret, which no service is sent."""
    if auth.basic:
        return [auth.basic.user, auth.basic.password or ""]
    return [auth.oauth2.client_id if auth.oauth2 else auth.bearer or ""]


def fixed_authorization(auth: Auth, secrets: Mapping[str, str]) -> tuple[str, str]:
    """The scheme and the credential of the Authorization header, for a bearer key or basic authentication."""
    if auth.basic:
        return "Basic", encode_login(*(expand(value, secrets.get) for value in sent_values(auth)))
    return "Bearer", expand(auth.bearer or "", secrets.get).strip()


def encode_login(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()
