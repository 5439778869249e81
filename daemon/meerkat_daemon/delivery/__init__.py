"""Delivers a claimed run to its target, and says how that ended."""
