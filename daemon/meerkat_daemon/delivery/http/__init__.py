"""Calls to routes."""
