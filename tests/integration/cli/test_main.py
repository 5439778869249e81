import subprocess
import sys
from textwrap import dedent


def test_a_client_command_loads_only_what_it_uses(sh):
    script = dedent("""
        import atexit, sys
        from meerkatctl.cli.main import main
        atexit.register(lambda: print(*(name for name, module in sys.modules.items() if module)))
        main()
    """)
    command = [sys.executable, "-c", script, "schedule", "list", "-o", "json"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "httpx" in loaded and loaded.isdisjoint(
        {"aiohttp", "peewee", "textual", "croniter", "re2", "meerkat_daemon", "rich", "click", "pygments", "mcp"}
    )
