"""meerkatctl calls your HTTP endpoints later. The Python SDK is `meerkatctl.client`."""

from typing import TYPE_CHECKING

from meerkatctl.version import __version__ as __version__

if TYPE_CHECKING:
    from meerkatctl.client import AsyncClient, Client, Session

__all__ = ["AsyncClient", "Client", "Session"]


def __getattr__(name: str) -> object:
    """Late, so that a command which needs no client does not import one."""
    if name not in __all__:
        raise AttributeError(name)
    from meerkatctl import client

    return getattr(client, name)
