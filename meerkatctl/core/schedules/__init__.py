"""A schedule: its fields, their checks, and where it stands."""
