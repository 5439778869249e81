"""Runs for this node's own launchers and runnables."""
