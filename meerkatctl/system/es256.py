"""Signs JWTs. It is the costliest part of a call, so the process that makes the call does it."""

from base64 import urlsafe_b64encode
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from msgspec import Struct

_ALGORITHM = ec.ECDSA(utils.Prehashed(hashes.SHA256()))  # hashlib is the quicker to hash


class Jwt(Struct, gc=False, array_like=True):
    header: str  # as a `segment`
    claims: bytes  # JSON
    key: str  # PEM
    token: str = ""  # the whole of it, once it is signed


@lru_cache(maxsize=8)
def read_key(pem: str) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(pem.encode(), password=None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def sign(jwts: Sequence[Jwt]) -> None:
    """Gives each its token. It makes the signatures in a row, since other work between them finds a cold CPU cache."""
    texts = [f"{jwt.header}.{segment(jwt.claims)}" for jwt in jwts]
    digests = [(read_key(jwt.key), sha256(text.encode()).digest()) for jwt, text in zip(jwts, texts, strict=True)]
    signatures = [key.sign(digest, _ALGORITHM) for key, digest in digests]
    for jwt, text, signature in zip(jwts, texts, signatures, strict=True):
        r, s = utils.decode_dss_signature(signature)
        jwt.token = f"{text}.{segment(r.to_bytes(32) + s.to_bytes(32))}"  # side by side, as RFC 7518 wants


def segment(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")
