"""A schedule's body: any JSON, kept as it was written."""

from decimal import Decimal

import msgspec
from msgspec import Raw, UnsetType

from meerkatctl.core.errors import Invalid

MAX_BODY = 256 * 1024
_read = msgspec.json.Decoder(float_hook=Decimal).decode


def json_body(value: object) -> Raw:
    """A Python value as a draft's body."""
    return Raw(msgspec.json.encode(value))


def check_body(body: Raw) -> Raw:
    compact = Raw(msgspec.json.format(body, indent=-1))
    if (size := len(payload(compact)[0])) > MAX_BODY:
        raise Invalid(f"it has {size:,} bytes, over the limit of 256 KiB; send a reference to the data instead")
    return compact


def payload(body: Raw | UnsetType) -> tuple[bytes, str | None]:
    """The bytes that go out for a body, and the content type that they have unless another is written."""
    if not body:
        return b"", None
    if (content := bytes(body)).startswith(b'"'):
        return msgspec.json.decode(content, type=str).encode(), "text/plain; charset=utf-8"
    return content, "application/json"


def body_meaning(body: Raw) -> object:
    """Key order and digits reach the service, so they count. How a character is escaped does not."""
    try:
        return repr(_read(body))
    except (msgspec.DecodeError, ArithmeticError):
        return bytes(body)
