"""A turn that is done keeps its window, and a schedule knows how far it is done. A spec may now have an rrule."""

from meerkat_daemon.db.transaction import Transaction


def _note_how_far_each_is_done(tx: Transaction) -> None:
    """A status is a JSON object, so a field can be put at its front without reading it."""
    for table, key in (("status", "schedule_key"), ("trash", "key")):
        last_done = f"""
            SELECT schedule_key AS of_key, max(due_at) AS moment FROM turn
            WHERE outcome = 'done' AND schedule_key IN (SELECT {key} FROM {table} WHERE state != 'finished') GROUP BY 1
        """
        update = f"UPDATE {table} SET data = ? || moment || ',' || substr(data, 2) FROM ({last_done}) AS done"
        tx.sql(f"{update} WHERE {key} = of_key AND substr(data, 1, 2) = ?", '{"done_until":', '{"')


STEPS = ("ALTER TABLE turn ADD COLUMN since {int}", _note_how_far_each_is_done)
