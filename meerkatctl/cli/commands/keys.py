"""meerkatctl vault and jwt."""

from typing import Annotated

import typer

from meerkatctl.cli.framework.database_flags import DatabaseFlags
from meerkatctl.cli.framework.declaring import command, group, noun
from meerkatctl.cli.output.printing import Format, Output, print_result, say
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client
from meerkatctl.core.values.text import counted

app, vault = noun("vault", "Change the key that secrets are sealed with.")
jwt = group("Change the key that signs calls.")
app.add_typer(jwt, name="jwt")


@command(
    vault, "rekey", "meerkatctl vault rekey\nMEERKAT_VAULT_KEY=$NEW,$OLD meerkatctl vault rekey --config meerkat.toml"
)
def rekey(database: DatabaseFlags) -> None:
    """Move every sealed value to a new key. If it is cut short, run it again.

    The new key is the first that vault_key lists. With a key file, this makes one. On SQLite, stop the daemon first.
    """
    settings = database.settings()
    from meerkat_daemon.runtime.maintenance import rekey

    secrets, old_key_file = rekey(settings)
    say(f"{counted(secrets, 'secret')} and the signing key are sealed with the new key")
    if old_key_file:
        say(f"it is in {settings.vault_key_file}; earlier backups need the old one, which is in {old_key_file}")
    else:
        say("next: take the old key out of vault_key on every node; keep it only for earlier backups")


@command(jwt, "rotate", "meerkatctl jwt rotate")
def rotate(
    client: Client,
    now: Annotated[bool, typer.Option("--now", help="Sign with it at once, as after a leak.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Publish a new signing key. It signs after an hour, when verifiers have learnt of it."""
    rotation, times = client.rotate_signing_key(now=now), Times(client.context.timezone)
    print_result(rotation, output, [rotation.kid], f"key {rotation.kid} signs from {times.full(rotation.signs_from)}")
    say(f"the old key is published until {times.full(rotation.old_key_until)}")
