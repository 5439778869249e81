"""Receiving an identity's runs: the session, and what it can do with a run."""
