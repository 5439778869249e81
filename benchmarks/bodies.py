"""Bodies of 256 KiB: the memory for 10,000 calls that are due at once, and how late a prune makes other calls."""

import time
from functools import partial

from benchmarks import harness
from benchmarks.harness import BURST, FAR

_BODY = "." * (256 * 1024)
_PER_APPLY = 200


def run(sink, postgres):
    for database, new_database in harness.databases_of(postgres).items():
        with harness.daemon(sink, new_database()) as daemon:
            daemon.client.hold_route("sink")
            for start in range(0, BURST, _PER_APPLY):
                names = (f"large-{n}" for n in range(start, start + _PER_APPLY))
                harness.load(daemon.client, f"{start}", ({"name": name, "in": "PT1S", "body": _BODY} for name in names))
            daemon.stop()
            daemon.start()  # so that the peak is not that of the applies
            before = harness.megabytes(daemon.child.pid)
            daemon.client.release_route("sink")
            sink.wait_for(BURST)
            sink.take()
            peak = harness.megabytes(daemon.child.pid, "VmHWM")
            yield f"10,000 due at once, on {database}", f"from {before:.0f} MB to {peak:.0f} at most"

    with harness.daemon(sink) as daemon:
        for count in range(_PER_APPLY, 1001, _PER_APPLY):
            names = (f"large-{n}" for n in range(count - _PER_APPLY, count))
            harness.load(daemon.client, "large", ({"name": name, "at": FAR, "body": _BODY} for name in names))
        late = harness.lateness(sink, daemon.client, "meanwhile", 20, partial(_prune_and_erase, daemon.client))
        yield "pruning 1,000 on SQLite, and emptying the trash", f"the latest call meanwhile was {late[-1]:.0f} ms late"


def _prune_and_erase(client):
    harness.prune(client, "large")
    client.set_retention(trash_days=0)
    time.sleep(10)  # the bodies are erased in the background
