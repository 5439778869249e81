"""Signs the JWT that tells a service who calls."""

from collections.abc import Collection
from hashlib import sha256
from typing import Any

import jwt
import msgspec
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from meerkatctl.core.access.signing import CLOCK_LEEWAY, TOKEN_LIFETIME
from meerkatctl.core.routing.door import CALLER
from meerkatctl.core.schedules.fields import Spec

_JWS = jwt.PyJWS()


class Signer:
    def __init__(self, key: ec.EllipticCurvePrivateKey) -> None:
        self._key = key
        public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
        self._headers = {"kid": sha256(f"{public['x']}.{public['y']}".encode()).hexdigest()[:16]}
        self.public_jwk: dict[str, Any] = public | self._headers | {"use": "sig", "alg": "ES256"}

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
        return _JWS.encode(msgspec.json.encode(claims), self._key, "ES256", self._headers)
