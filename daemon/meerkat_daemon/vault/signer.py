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


class _Claims(msgspec.Struct, omit_defaults=True, gc=False):
    iss: str
    sub: str
    aud: str
    roles: list[str]
    jti: str
    turn: str
    iat: int
    exp: int
    tenant: str | None = None


class Signer:
    def __init__(self, pem: str) -> None:
        self.pem = pem
        public = jwt.algorithms.ECAlgorithm.to_jwk(es256.read_key(pem).public_key(), as_dict=True)
        named = {"kid": sha256(f"{public['x']}.{public['y']}".encode()).hexdigest()[:16], "alg": "ES256"}
        self._header = es256.segment(msgspec.json.encode(named | {"typ": "JWT"}))
        self.public_jwk: dict[str, Any] = public | named | {"use": "sig"}

    @classmethod
    def generate(cls) -> "Signer":
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return cls(ec.generate_private_key(ec.SECP256R1()).private_bytes(*form).decode())

    def unsigned(self, spec: Spec, turn_id: str, run_id: str, roles: Collection[str], now: int) -> es256.Jwt:
        issued = (now - CLOCK_LEEWAY) // 1000  # verifiers refuse a token from the future
        expires = (now + TOKEN_LIFETIME) // 1000
        claims = _Claims(CALLER, CALLER, spec.route_id, sorted(roles), run_id, turn_id, issued, expires, spec.tenant_id)
        return es256.Jwt(self._header, msgspec.json.encode(claims), self.pem)
