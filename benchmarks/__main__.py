"""Runs the benchmarks that are named, or all of them. They read /proc, so they need Linux."""

import sys
import traceback
from importlib import import_module

from benchmarks import sink
from tests.support.postgres import Postgres

ALL = (
    "burst",
    "recurrences",
    "distance",
    "neighbours",
    "nodes",
    "lateness",
    "snapshot",
    "writes",
    "bulk",
    "bodies",
    "outages",
    "alerts",
    "clients",
    "dashboard",
    "million",
    "report",
    "upgrade",
    "soak",
)

if unknown := set(sys.argv[1:]) - set(ALL):
    sys.exit(f"there is no benchmark {unknown.pop()}; choose from {', '.join(ALL)}")
failed = []
with Postgres() as postgres:
    for name in sys.argv[1:] or ALL:
        module = import_module(f"benchmarks.{name}")
        print(f"\n{module.__doc__}", flush=True)
        try:
            with sink.running() as service:
                for what, figure in module.run(service, postgres):
                    print(f"  {what}: {figure}", flush=True)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        postgres.drop_databases()
if failed:
    sys.exit(f"these did not finish: {', '.join(failed)}")
