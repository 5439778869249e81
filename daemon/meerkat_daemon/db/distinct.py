"""Finds a table's destinations by stepping through an index, so that a backlog is never read."""


def destinations(rows: str) -> str:
    """A query for the destinations among `rows`, a table with a WHERE. It takes their parameters twice."""
    # With min(), a new table's plan would read them all.
    return f"""
        WITH RECURSIVE walk (destination) AS (
            SELECT (SELECT destination FROM {rows} ORDER BY destination LIMIT 1)
            UNION ALL
            SELECT (SELECT destination FROM {rows} AND destination > walk.destination ORDER BY destination LIMIT 1)
            FROM walk WHERE destination IS NOT NULL
        )
        SELECT destination FROM walk WHERE destination IS NOT NULL
    """
