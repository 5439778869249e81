"""Writing, reading, pausing and deleting schedules."""
