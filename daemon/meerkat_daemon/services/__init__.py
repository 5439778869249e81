"""The use cases. Each locks, applies a rule, saves and audits, for a handler or for background work."""
