import subprocess
import sys


def test_a_client_command_loads_only_what_it_uses(sh):
    script = (
        "import sys; from meerkatctl.cli.main import run; run(['schedule', 'list', '-o', 'json']); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "httpx" in loaded and loaded.isdisjoint(
        {"aiohttp", "peewee", "textual", "croniter", "re2", "meerkat_daemon"}
    )
