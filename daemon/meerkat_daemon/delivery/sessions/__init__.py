"""Runs for attached sessions."""
