"""SQLite and Postgres: connecting, locking, notifying, and the words that each has for a thing."""
