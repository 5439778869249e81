"""Manifests: reading, writing, planning an apply, and importing from cron."""
