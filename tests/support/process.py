"""`meerkatctl serve` as a real process."""

import os
import signal
import subprocess
import sys

import httpx

from meerkatctl.client import Client, Context, TokenRequest
from tests.support.waiting import free_port, until

ROOT_TOKEN = "a-root-token-for-tests-only"
VAULT_KEY = "a-vault-key-for-tests-only"
MEERKATCTL = [sys.executable, "-m", "meerkatctl"]


def bare_environment(home):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("MEERKAT_", "XDG_"))}
    return kept | {"HOME": str(home), "XDG_CONFIG_HOME": str(home / "config"), "XDG_DATA_HOME": str(home / "share")}


def command(home, *arguments, code=0, **variables):
    environment = bare_environment(home) | variables
    done = subprocess.run(
        [*MEERKATCTL, *map(str, arguments)], env=environment, capture_output=True, text=True, timeout=60, check=False
    )
    assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
    return done


def children_of(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True, check=False)
    return [int(child) for child in listed.stdout.split()]


class Process:
    """A setting of None is left to its default."""

    def __init__(self, home, program=MEERKATCTL, flags=(), **settings):
        home.mkdir(parents=True, exist_ok=True)
        self.home, self.program, self.log = home, program, home / "serve.log"
        ports = {"internal_port": free_port(), "console_port": free_port()}
        self.settings = ports | {"data_dir": home / "data", "root_token": ROOT_TOKEN, "vault_key": VAULT_KEY} | settings
        url, console_url = (f"http://127.0.0.1:{self.settings[key]}" for key in ports)
        self.client = Client(Context(url=url, console_url=console_url, console_token=ROOT_TOKEN))
        self.flags, self.child = flags, None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.child:
            self.stop(signal.SIGKILL)
        self.client.close()

    def spawn(self):
        given = {f"MEERKAT_{key.upper()}": str(value) for key, value in self.settings.items() if value is not None}
        with self.log.open("ab") as log:
            environment = bare_environment(self.home) | given
            self.child = subprocess.Popen(
                [*self.program, "serve", *self.flags], env=environment, stdout=log, stderr=log, cwd=self.home
            )
        return self

    def start(self):
        return self.spawn().await_ready()

    def await_ready(self):
        until(self.is_ready, 60)
        if self.settings["root_token"] and not self.client.context.token:
            self.client.context.token = self.client.create_token(
                TokenRequest(name="tests", perimeter="schedules")
            ).token
        return self

    def is_ready(self):
        assert self.child.poll() is None, self.log.read_text()
        try:
            return httpx.get(f"{self.client.context.console_url}/readyz", verify=False, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def stop(self, how=signal.SIGTERM):
        self.child.send_signal(how)
        return self.child.wait(30)
