"""The daemon: both planes and the scheduler. `Daemon` embeds it in another program."""

from meerkat_daemon.delivery.local.launchers import Launcher
from meerkat_daemon.delivery.local.runnables import Runnable
from meerkat_daemon.runtime.embedding import Daemon
from meerkat_daemon.runtime.settings import Settings

__all__ = ["Daemon", "Launcher", "Runnable", "Settings"]
