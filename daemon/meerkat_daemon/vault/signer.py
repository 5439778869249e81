"""Writes the JWT that tells a service who calls."""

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
from meerkatctl.system import es256
from meerkatctl.system.caller import UnsignedJwt


class Signer:
    def __init__(self, pem: str) -> None:
        self.pem = pem
        public = jwt.algorithms.ECAlgorithm.to_jwk(es256.read_key(pem).public_key(), as_dict=True)
        named = {"kid": sha256(f"{public['x']}.{public['y']}".encode()).hexdigest()[:16], "alg": "ES256"}
        self._header = _segment(named | {"typ": "JWT"})
        self.public_jwk: dict[str, Any] = public | named | {"use": "sig"}

    @classmethod
    def generate(cls) -> "Signer":
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return cls(ec.generate_private_key(ec.SECP256R1()).private_bytes(*form).decode())

    def token(self, spec: Spec, turn_id: str, run_id: str, roles: Collection[str], now: int) -> UnsignedJwt:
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
        return UnsignedJwt(f"{self._header}.{_segment(claims)}", self.pem)


def _segment(fields: object) -> str:
    return es256.segment(msgspec.json.encode(fields))
