"""Adds the signature to a JWT. It is the costliest part of a call, so the process that makes the call does it."""

from base64 import urlsafe_b64encode
from functools import lru_cache
from hashlib import sha256

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

_ALGORITHM = ec.ECDSA(utils.Prehashed(hashes.SHA256()))  # hashlib is the quicker to hash


@lru_cache(maxsize=8)
def read_key(pem: str) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(pem.encode(), password=None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def sign(unsigned: str, pem: str) -> str:
    """The whole token, from its header and claims. RFC 7518 wants the signature's two numbers side by side."""
    digest = sha256(unsigned.encode()).digest()
    r, s = utils.decode_dss_signature(read_key(pem).sign(digest, _ALGORITHM))
    return f"{unsigned}.{segment(r.to_bytes(32) + s.to_bytes(32))}"


def segment(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")
