"""For targets other than routes, and the processes behind them."""

import subprocess

from tests.support.waiting import until

REPORTS = {"identity": "reports"}


def aim(node, target, **fields):
    return node.create(routeId=None, target=target, **fields)


def attached(node):
    return [each.id for each in node.client.sessions() if each.state == "attached"]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return state.strip()[:1] not in ("", "Z")


def pids_in(file):
    return [int(pid) for pid in until(lambda: file.exists() and file.read_text().split())]
