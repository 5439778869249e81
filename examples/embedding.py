"""A program that embeds the daemon, and schedules a function of its own: python examples/embedding.py FOLDER"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from meerkat_daemon import Daemon, Settings
from meerkatctl.client import ApplyRequest, Draft, Target, json_body

folder = Path(sys.argv[1]) if sys.argv[1:] else sys.exit(__doc__)


def vacuum(run, body):
    with closing(sqlite3.connect(folder / body["file"])) as database:
        database.execute("VACUUM")
    print(f"vacuumed {body['file']}", flush=True)
    return "vacuumed"


settings = Settings(data_dir=folder / "meerkat", internal_port=0, console_port=0)
with Daemon(settings, runnables={"vacuum": vacuum}) as daemon, daemon.client() as client:
    daily = Draft(name="vacuum", target=Target(runnable="vacuum"), every="P1D", body=json_body({"file": "app.db"}))
    client.apply(ApplyRequest(scope={"app": "example"}, schedules=[json_body(daily)]))  # the same at every start
    daemon.wait()
