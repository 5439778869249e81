"""The dashboard: the console plane in a terminal."""

from meerkat_tui.app import Dashboard

__all__ = ["Dashboard"]
