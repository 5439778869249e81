"""Shares the process's limit of open files between calls and connections."""

import logging
import resource
from contextlib import suppress
from dataclasses import replace

from meerkat_daemon.runtime.settings import Settings

_RESERVED = 128  # for the database, the log and the like

log = logging.getLogger("meerkat")


def raise_limit(settings: Settings) -> None:
    """The usual limit of 1,024 is fewer than the calls allowed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _needed(settings) if hard == resource.RLIM_INFINITY else min(_needed(settings), hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def fit_to_limit(settings: Settings) -> Settings:
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY or limit >= _needed(settings):
        return settings
    usable = max(limit - _RESERVED, 3)
    connections = min(settings.max_connections, max(usable // 3, usable - 2 * settings.max_concurrent))
    calls = min(settings.max_concurrent, usable - connections)
    log.warning(
        "the limit of open files is %d, and these settings need %d; until it is raised (ulimit -n, or LimitNOFILE), "
        "max_concurrent is %d and max_connections is %d",
        *(limit, _needed(settings), calls, connections),
    )
    return replace(settings, max_concurrent=calls, max_connections=connections)


def _needed(settings: Settings) -> int:
    return _RESERVED + settings.max_connections + 2 * settings.max_concurrent  # a call leaves an idle connection behind
