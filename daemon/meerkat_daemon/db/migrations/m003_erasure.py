"""The deleted schedules whose history is still to be removed."""

STEPS = ["CREATE TABLE erasure (schedule_key {int} PRIMARY KEY) {table}"]
