"""A secret that holds a route's client certificate and its key."""

from functools import lru_cache

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from meerkatctl.core.errors import Invalid


@lru_cache(maxsize=512)
def read(name: str, pem: str) -> str:
    """Checks the secret, and returns it as TLS wants it: the key, its certificate, and then the rest of the chain."""
    advice = f"store both with: cat cert.pem key.pem | meerkatctl secret set {name.rpartition('/')[2]}"
    try:
        chain = x509.load_pem_x509_certificates(pem.encode())
        key = load_pem_private_key(pem.encode(), None)
        own = [each for each in chain if each.public_key() == key.public_key()]
    except TypeError:
        raise Invalid(
            f"the key in the secret {name} is encrypted; decrypt it with openssl pkey, and {advice}"
        ) from None
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise Invalid(f"the secret {name} does not hold a certificate and its key in PEM; {advice}") from None
    if not own:
        raise Invalid(f"the key in the secret {name} is not its certificate's; {advice}")
    in_order = [own[0], *(each for each in chain if each not in own)]
    parts = [each.public_bytes(Encoding.PEM) for each in in_order]
    return b"".join([key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), *parts]).decode()
