"""What a list is sorted by to find slow schedules."""

STEPS = ["ALTER TABLE standing ADD COLUMN slowness {int}"]
