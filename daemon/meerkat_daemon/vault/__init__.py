"""The key that seals secrets, and the signer of JWTs."""
