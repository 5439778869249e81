"""The called side: verifies who calls, recognises a repeat, and reports on long work.

`meerkatctl.receiver.fastapi`, `.flask` and `.django` fit it to a framework. Nothing here needs one.
"""

from meerkatctl.receiver.calls import Call
from meerkatctl.receiver.receiver import Receiver
from meerkatctl.receiver.replies import Deferred, Rejected, Repeated, Reply, defer
from meerkatctl.receiver.stores import DONE, SqliteStore, Store
from meerkatctl.receiver.turns import Once
from meerkatctl.receiver.work import Work

__all__ = [
    "DONE",
    "Call",
    "Deferred",
    "Once",
    "Receiver",
    "Rejected",
    "Repeated",
    "Reply",
    "SqliteStore",
    "Store",
    "Work",
    "defer",
]
