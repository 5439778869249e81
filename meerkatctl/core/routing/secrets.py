"""The vault's secrets, as they are sent, shown and kept."""

import re

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.routing.headers import SECRET_NAME, check_value
from meerkatctl.core.values import decoding
from meerkatctl.core.values.names import each
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import check_id


class SecretRequest(Wire, kw_only=True):
    """A secret's new value. Without `routes` it keeps its routes, and an empty list releases it to every route."""

    value: str
    routes: list[str] | None = None


class SecretView(Wire, kw_only=True):
    """A secret without its value. With `routes`, it is released to those alone."""

    name: str
    tenant_id: str | None = None
    routes: list[str]
    updated_at: int


class SealedSecret(Wire, kw_only=True):
    name: str
    tenant_id: str | None = None
    routes: list[str]
    updated_at: int
    sealed: str


def secret_key(name: str, tenant_id: str | None) -> str:
    return f"{tenant_id}/{name}" if tenant_id else name


def check_secret_name(name: str) -> str:
    """Checks a secret's name. The refusal does not quote it, since it may be the secret itself, given by mistake."""
    if len(name) > 100 or not re.fullmatch(SECRET_NAME, name):
        raise Invalid("it is not a secret's name; use 1 to 100 letters, digits, _ and -, as in meerkatctl secret set")
    return name


def _check_secret(value: str) -> str:
    """A value is one line, as a header needs, unless it is PEM."""
    if "-----BEGIN " not in value:
        return check_value(value, 8192, least=1)
    check_value(re.sub("[\r\n]", " ", value), 32_768)
    return value


def read_secret(name: str, data: bytes) -> SecretRequest:
    with about("name"):
        check_secret_name(name)
    checks: decoding.Checks = {"value": _check_secret, "routes": each(check_id)}
    return decoding.read(data, SecretRequest, checks)
