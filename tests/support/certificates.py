import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class Authority:
    """A private authority, and a certificate for 127.0.0.1 that it signed."""

    def __init__(self, folder, name="authority"):
        self.ca, self.certificate, self.key = (folder / f"{name}-{part}.pem" for part in ("ca", "cert", "key"))
        own, leaf = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self.ca.write_bytes(_signed(name, own, name, own, x509.BasicConstraints(True, None), usage))
        address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
        self.certificate.write_bytes(_signed("service", leaf, name, own, address))
        self.key.write_bytes(leaf.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))

    def with_key(self):
        return self.certificate.read_text() + self.key.read_text()

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context


def _signed(subject, key, issuer, issuer_key, *extensions):
    now, day = datetime.now(UTC), timedelta(days=1)
    names = [x509.Name.from_rfc4514_string(f"CN={name}") for name in (issuer, subject)]
    builder = x509.CertificateBuilder(*names, key.public_key(), x509.random_serial_number(), now - day, now + day)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    builder = builder.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False)
    for extension in extensions:
        builder = builder.add_extension(extension, True)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(PEM)
