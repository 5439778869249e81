"""Storage on SQLite or Postgres: the only package that speaks to a database."""
