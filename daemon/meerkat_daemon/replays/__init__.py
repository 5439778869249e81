"""Sending past turns again, in batches."""
