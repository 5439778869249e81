"""The daemon: both planes and the scheduler, in one process. `Daemon` embeds it in another program."""

from meerkat_daemon.delivery.runnables import Runnable
from meerkat_daemon.embedding import Daemon
from meerkat_daemon.settings import Launcher, Settings

__all__ = ["Daemon", "Launcher", "Runnable", "Settings"]
