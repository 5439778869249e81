"""Runs the benchmarks that are named, or the usual ones. They read /proc, so they need Linux."""

import argparse
import sys
import traceback
from importlib import import_module

from benchmarks import sink
from tests.support.postgres import Postgres

USUAL = ("burst", "recurrences", "distance", "lateness", "writes", "bulk", "clients", "dashboard")
SLOW = ("neighbours", "nodes", "snapshot", "bodies", "outages", "alerts", "million", "report", "upgrade", "soak")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(USUAL + SLOW))
parser.add_argument("--slow", action="store_true", help="also run the slow ones")
asked = parser.parse_args()
if unknown := set(asked.names) - {*USUAL, *SLOW}:
    parser.error(f"there is no benchmark {unknown.pop()}; choose from {', '.join(USUAL + SLOW)}")

failed = []
with Postgres() as postgres:
    for name in asked.names or USUAL + (SLOW if asked.slow else ()):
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
