"""Runs the daemon as a process: signals, the log, and what to type next."""

import asyncio
import gc
import logging
import os
import resource
import signal
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module

import uvloop

from meerkat_daemon import logs
from meerkat_daemon.errors import CannotStart
from meerkat_daemon.first_start import set_up_local_context
from meerkat_daemon.server import Server
from meerkat_daemon.settings import Settings, misspelt_variables
from meerkat_daemon.store import config
from meerkatctl import __version__
from meerkatctl.core.durations import spell

log = logging.getLogger("meerkat")


def serve(settings: Settings) -> None:
    logs.configure(settings.log_format)
    for given, meant in misspelt_variables(os.environ).items():
        log.warning("%s is not a setting and is ignored; did you mean %s?", given, meant)
    _tune_process(settings)
    import_module("croniter")  # now, rather than in the middle of the first claim of a calendar
    uvloop.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    daemon, stop = Server(settings), asyncio.Event()
    loop = asyncio.get_running_loop()
    for stopping in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(stopping, stop.set)
    loop.add_signal_handler(signal.SIGHUP, _reload, daemon)
    async with daemon.running(before_serving=_prepare):
        await _greet(daemon)
        gc.freeze()  # what start-up made lives for ever, so collections need not walk it
        await stop.wait()
        log.info("stopping: waiting up to %s for calls in flight", spell(settings.drain))
    log.info("stopped")


async def _prepare(daemon: Server) -> None:
    daemon.services.store.listeners.append(partial(logs.write_ended_runs, daemon.settings.log_format))
    await set_up_local_context(daemon)


async def _greet(daemon: Server) -> None:
    store = daemon.services.store
    log.info("meerkatctl %s, node %s, on %s", __version__, daemon.settings.node, store.dialect.place)
    for plane, ports in daemon.ports.items():
        log.info("%s plane: %s", plane, " and ".join(port.url for port in ports))
    if not (await store.read(config.current)).routes:
        log.info("next, in another terminal: meerkatctl route add orders --upstream http://127.0.0.1:8000")
        log.info("and then: meerkatctl schedule create close --route orders --path /jobs/close --every 1h")


def _reload(daemon: Server) -> None:
    try:
        if daemon.reload_certificate():
            log.info("reloaded the certificate")
    except CannotStart as error:
        log.error("kept the old certificate: %s", error.message)


def _tune_process(settings: Settings) -> None:
    # A thread that waits for the GIL asks for it only after this long, and the store's threads wait after every query.
    sys.setswitchinterval(0.001)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * settings.max_concurrent + 1024  # the usual limit of 1,024 files is fewer than the calls allowed
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted if hard < 0 else min(wanted, hard)), hard))
