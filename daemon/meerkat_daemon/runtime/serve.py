"""Runs the daemon as a process: signals, the log, and what to type next."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module

import uvloop

from meerkat_daemon.db import config
from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.errors import CannotStart
from meerkat_daemon.runtime import logs, open_files
from meerkat_daemon.runtime.first_start import set_up_local_context
from meerkat_daemon.runtime.server import Server
from meerkat_daemon.runtime.settings import Settings, ignored_variables
from meerkatctl.client import Client
from meerkatctl.core.errors import Refusal
from meerkatctl.core.values.durations import spell
from meerkatctl.system import log_writer
from meerkatctl.system.caller_process import CallerProcess
from meerkatctl.version import __version__

Applier = Callable[[Client, threading.Event], None]  # keeps manifests applied until the event is set

log = logging.getLogger("meerkat")


def serve(settings: Settings, applier: Applier | None = None) -> None:
    logs.configure(settings.log_format)
    for warning in ignored_variables(os.environ):
        log.warning("%s", warning)
    # A thread that waits for the GIL asks for it only after this long, and the store's threads wait after every query.
    sys.setswitchinterval(0.001)
    gc.set_threshold(50_000)  # above what a burst has in hand, which would otherwise be walked again and again
    open_files.raise_limit(settings)
    import_module("croniter")  # now, rather than in the middle of the first claim of a calendar
    try:
        uvloop.run(_serve(settings, applier))
    except Refusal:
        raise
    except Exception:
        log.exception("the daemon has failed, and stops")  # the interpreter's own report could wait for a reader
        raise SystemExit(1) from None
    finally:
        log_writer.STDERR.flush()


async def _serve(settings: Settings, applier: Applier | None) -> None:
    write_ended_runs = partial(logs.write_ended_runs, settings.log_format)
    daemon = Server(settings, on_runs_ended=write_ended_runs, new_caller=CallerProcess)
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for stopping in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(stopping, stop.set)
    loop.add_signal_handler(signal.SIGHUP, _reload, daemon)
    async with daemon.running(set_up_local_context, stop):
        await _greet(daemon, with_advice=not applier)
        gc.freeze()  # what start-up made lives for ever, so collections need not walk it
        async with _applying(daemon, applier) if applier else nullcontext():
            await stop.wait()
        log.info("stopping: waiting up to %s for calls in flight", spell(settings.drain))
    log.info("stopped")


@asynccontextmanager
async def _applying(daemon: Server, applier: Applier) -> AsyncIterator[None]:
    """Runs it on a thread. An apply that has begun is finished while the planes still answer."""
    stopped = threading.Event()
    with daemon.client("serve --apply") as client:
        running = asyncio.create_task(asyncio.to_thread(applier, client, stopped))
        try:
            yield
        finally:
            stopped.set()
            await running


async def _greet(daemon: Server, *, with_advice: bool) -> None:
    store = daemon.store
    log.info("meerkatctl %s, node %s, on %s", __version__, daemon.settings.node, store.dialect.place)
    for plane, ports in daemon.ports.items():
        log.info("%s plane: %s", plane, " and ".join(port.url for port in ports))
    if daemon.settings.firing == "off":
        log.warning("firing is off: this node makes no calls and sweeps nothing")
    with suppress(StoreError):
        if not with_advice or (await store.read(config.current)).routes:
            return
        log.info("next, in another terminal: meerkatctl route add orders --upstream http://127.0.0.1:8000")
        log.info("and then: meerkatctl schedule create close --route orders --path /jobs/close --every 1h")


def _reload(daemon: Server) -> None:
    try:
        if daemon.reload_certificate():
            log.info("reloaded the certificate")
    except CannotStart as error:
        log.error("kept the old certificate: %s", error.message)
