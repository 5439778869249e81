import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.drill.drill import drill

parser = argparse.ArgumentParser(description="Hurts a three-node cluster under load, and checks its promises.")
for option, default in (("--turns", 100_000), ("--faults", 100), ("--seed", 1)):
    parser.add_argument(option, type=int, default=default)

with TemporaryDirectory() as folder:
    result = drill(Path(folder), **vars(parser.parse_args()))
print(f"{result.turns:,} turns, {result.calls:,} calls, {result.resends:,} of them resends")
print(f"faults: {dict(result.faults)}\noutcomes: {dict(result.outcomes)}")
for cause, count in result.not_done.most_common():
    print(f"  not done: {count:,}", *cause, sep=" | ")
print(f"calls seen claimed ahead at one time: {result.most_claimed_ahead}")
print(f"the called service's longest stall: {result.longest_stall:.1f} s")
print(*result.violations[:50], f"{len(result.violations)} violations", sep="\n")
sys.exit(bool(result.violations))
