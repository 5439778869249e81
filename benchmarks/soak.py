"""Ten minutes of steady calls."""

import time

from benchmarks import harness


def run(sink, postgres):
    with harness.daemon(sink) as daemon:
        fields = {"cron": "* * * * *", "jitter": "PT1M"}
        harness.load(daemon.client, "soak", ({"name": f"job-{n}"} | fields for n in range(30_000)))
        daemon.stop()  # so that the memory of loading is not counted
        daemon.start()
        sizes, calls = [], 0
        for _ in range(10):
            time.sleep(60)
            sizes.append(f"{harness.megabytes(daemon.child.pid):.0f}")
            calls += len(sink.take())
        yield f"memory each minute, over {calls:,} calls", f"{', '.join(sizes)} MB"
