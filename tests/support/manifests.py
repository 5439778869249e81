"""Writes manifests in the current folder."""

from pathlib import Path

HEAD = '[scope]\nsvc = "stations"\n[defaults]\nrouteId = "svc"\n'


def write(*entries, head=HEAD, name="m.toml"):
    Path(name).write_text(head + "".join(f"[[schedule]]\n{entry}\n" for entry in entries))


def entry(name, more='cron = "@yearly"'):
    return f'name = "{name}"\n{more}'


def stored(shell):
    return {view.name: view for view in shell.node.client.schedules()}
