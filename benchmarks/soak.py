"""Ten minutes of steady calls, on both databases at once."""

import time
from collections import Counter
from contextlib import ExitStack

from benchmarks import harness


def run(sink, postgres):
    with ExitStack() as stack:
        databases = harness.databases_of(postgres).items()
        daemons = {name: stack.enter_context(harness.daemon(sink, new_database())) for name, new_database in databases}
        for name, daemon in daemons.items():
            fields = {"cron": "* * * * *", "jitter": "PT1M", "path": f"/{name}"}
            harness.load(daemon.client, "soak", ({"name": f"job-{n}"} | fields for n in range(30_000)))
            daemon.stop()  # so that the memory of loading is not counted
            daemon.start()
        sizes, calls = {name: [] for name in daemons}, Counter()
        for _ in range(10):
            time.sleep(60)
            calls.update(arrival.path[1:] for arrival in sink.take())
            for name, daemon in daemons.items():
                sizes[name].append(f"{harness.megabytes(daemon.child.pid):.0f}")
    for name in daemons:
        yield f"memory each minute on {name}, over {calls[name]:,} calls", f"{', '.join(sizes[name])} MB"
