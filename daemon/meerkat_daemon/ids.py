import secrets
from base64 import b32encode


def new_id(prefix: str) -> str:
    """Eighty random bits, in letters and digits that are easy to type."""
    return f"{prefix}_{b32encode(secrets.token_bytes(10)).decode().lower()}"
