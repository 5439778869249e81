"""The advice that several refusals of a certificate share."""

SELF_SIGNED = "openssl req -x509 -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:NAME,IP:ADDRESS"
