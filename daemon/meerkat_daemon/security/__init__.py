"""The vault, the signing key, and who bears a token."""
