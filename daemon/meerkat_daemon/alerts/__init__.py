"""Alerts, their incidents, and the messages that tell of those."""
