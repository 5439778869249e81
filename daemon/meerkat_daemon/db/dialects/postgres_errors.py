"""Reads what psycopg raises. A connection that is refused has no SQLSTATE, so there only its words can be read."""

from meerkat_daemon.db.errors import DatabaseAway, DatabaseDamaged, Outlook, RowRefused, StatementFault, StoreError
from meerkatctl.core.values.text import one_line

_CHECK_THE_URL = "check the URL, and that the server runs"
_NAME_THE_PRIMARY = "name the primary, or list every host in the URL, with commas"
_REFUSED_CONNECTIONS: list[tuple[tuple[str, ...], Outlook, str]] = [
    (("the database system is", "too many", "connection slots"), "passing", "wait"),
    (("hot standby",), "unknown", _NAME_THE_PRIMARY),
    (("password", "pg_hba", "permission denied", "not permitted"), "lasting", "check the user and its password"),
    (("does not exist", "no such", "invalid "), "lasting", "check the URL"),
]
# By the start of the SQLSTATE: a broken connection, a deadlock, a lack of resources, a lock, a shutdown, a stall.
_PASSING = ("08", "40", "53", "55P03", "57", "58", "25P03")
_ADVICE = {
    "42501": "the role must own meerkatctl's tables, and needs CREATE on their schema; grant that, or set db_schema",
    "3F000": "the role has no schema to create tables in; set db_schema",
    "42P07": "that name is another application's; set db_schema to keep meerkatctl's tables apart",
}


def translate(error: Exception) -> StoreError:
    state = getattr(getattr(error, "orig", error), "sqlstate", None)
    reason = one_line(str(error).partition("\n")[0].rpartition("failed: ")[2])
    if state is None:
        return _without_a_state(str(error), reason)
    if state.startswith(_PASSING):
        return DatabaseAway(reason)
    if state == "25006":
        return DatabaseAway(reason, f"it is read-only; {_NAME_THE_PRIMARY}", "unknown")
    if state in ("XX001", "XX002"):
        return DatabaseDamaged(reason)
    if state.startswith(("22", "23")):
        return RowRefused(reason)
    return StatementFault(reason, _ADVICE[state]) if state in _ADVICE else StatementFault(reason)


def _without_a_state(message: str, reason: str) -> DatabaseAway:
    if not message.startswith(("connection failed", "connection is bad", "connection timeout", "failed to resolve")):
        return DatabaseAway(reason)  # it had been working
    for signs, outlook, advice in _REFUSED_CONNECTIONS:
        if any(sign in reason for sign in signs):
            return DatabaseAway(reason, advice, outlook)
    return DatabaseAway(reason, _CHECK_THE_URL, "unknown")
