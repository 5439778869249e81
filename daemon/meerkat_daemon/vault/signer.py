"""Signs the JWT that tells a service who calls."""

from collections.abc import Collection
from hashlib import sha256
from typing import Any

import jwt
import msgspec
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.utils import base64url_encode

from meerkatctl.core.access.signing import CLOCK_LEEWAY, TOKEN_LIFETIME
from meerkatctl.core.routing.door import CALLER
from meerkatctl.core.schedules.fields import Spec

_ES256 = jwt.get_algorithm_by_name("ES256")


class Signer:
    def __init__(self, key: ec.EllipticCurvePrivateKey) -> None:
        self._key = key
        public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
        named = {"kid": sha256(f"{public['x']}.{public['y']}".encode()).hexdigest()[:16], "alg": "ES256"}
        self._header = _segment(named | {"typ": "JWT"})
        self.public_jwk: dict[str, Any] = public | named | {"use": "sig"}

    @classmethod
    def generate(cls) -> "Signer":
        return cls(ec.generate_private_key(ec.SECP256R1()))

    @classmethod
    def from_pem(cls, pem: str) -> "Signer":
        key = serialization.load_pem_private_key(pem.encode(), password=None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        return cls(key)

    def pem(self) -> str:
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return self._key.private_bytes(*form).decode()

    def sign(self, spec: Spec, turn_id: str, run_id: str, roles: Collection[str], now: int) -> str:
        claims = {
            "iss": CALLER,
            "sub": CALLER,
            "aud": spec.route_id,
            "roles": sorted(roles),
            "jti": run_id,
            "turn": turn_id,
            "iat": (now - CLOCK_LEEWAY) // 1000,  # verifiers refuse a token from the future
            "exp": (now + TOKEN_LIFETIME) // 1000,
        }
        if spec.tenant_id:
            claims["tenant"] = spec.tenant_id
        # jwt.encode would build the header and check the key again for each call, which costs half as much again.
        signed = b".".join((self._header, _segment(claims)))
        return b".".join((signed, base64url_encode(_ES256.sign(signed, self._key)))).decode()


def _segment(fields: object) -> bytes:
    return base64url_encode(msgspec.json.encode(fields))
