"""All that differs between SQLite and Postgres."""
