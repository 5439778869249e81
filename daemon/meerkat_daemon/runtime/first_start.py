"""Gives this machine's client a way in, so that its commands work with no set-up."""

import logging

from msgspec.structs import replace

from meerkat_daemon.access import queries as token_queries
from meerkat_daemon.db import audit, config
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.errors import CannotStart
from meerkat_daemon.ids import new_id
from meerkat_daemon.runtime.server import Server
from meerkatctl.client.contexts import LOCAL, Context, Contexts
from meerkatctl.core.access.tokens import Perimeter, Token
from meerkatctl.core.errors import Refusal

log = logging.getLogger("meerkat")


async def set_up_local_context(daemon: Server) -> None:
    if not daemon.settings.root_token:
        await daemon.store.step(lambda tx: _set_up(tx, daemon))


def mint_locally(tx: Transaction, name: str, perimeter: Perimeter, now: int) -> Token:
    """For whoever has the database itself, and so needs no token."""
    token = Token(id=new_id("tok"), name=name, perimeter=perimeter, created_at=now // 1000)
    return token_queries.mint(tx, token, audit.DATABASE_ACCESS, now)


def _set_up(tx: Transaction, daemon: Server) -> None:
    now = daemon.clock.now()
    here = daemon.addresses()
    config.lock(tx)
    if not token_queries.none_ever(tx):
        _follow_addresses(tx, here)
        return
    here.token = mint_locally(tx, "local", "schedules", now).token
    here.console_token = mint_locally(tx, "root", "root", now).token
    try:
        # Before the commit: tokens that could not be saved must not exist, or nobody could ever get in.
        with Contexts.editing() as contexts:
            if kept_as := contexts.add_keeping_old(LOCAL, here):
                log.warning(
                    "%s was another database's context; go back to it with: meerkatctl context use %s", LOCAL, kept_as
                )
    except Refusal as refusal:
        raise CannotStart(f"the first tokens cannot be saved: {refusal.message}, or supply root_token") from None
    log.info("first start: saved a root token and a schedules token as the context %s", LOCAL)


def _follow_addresses(tx: Transaction, here: Context) -> None:
    """Keeps the local context true when this daemon starts on other ports."""
    try:
        local = Contexts.load().contexts.get(LOCAL)
        is_ours = (
            local and local.console_token and token_queries.by_digest(tx, token_queries.digest(local.console_token))
        )
        if local and is_ours and (local.url, local.console_url) != (here.url, here.console_url):
            with Contexts.editing() as contexts:
                contexts.contexts[LOCAL] = replace(
                    local, url=here.url, console_url=here.console_url, ca=local.ca or here.ca
                )
    except Refusal as refusal:
        log.warning("the context %s was left as it is: %s", LOCAL, refusal.message)
