"""Compares the configuration that manifests declare with what a daemon holds."""

from collections.abc import Callable, Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Any

from meerkatctl.core.access.organisations import read_tenant
from meerkatctl.core.access.roles import check_no_cycle, read_role
from meerkatctl.core.alerting.alerts import read_alert
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import about
from meerkatctl.core.routing import credentials
from meerkatctl.core.routing.routes import read_route
from meerkatctl.core.values import decoding
from meerkatctl.core.values.comparing import differing
from meerkatctl.manifests.plans import ConfigurationChange, ConfigurationRequest

# Each kind, in the order in which they are written, with the field that names one and the way to read it.
KINDS: dict[str, tuple[str, Callable[[str, decoding.Fields], Any]]] = {
    "tenant": ("id", read_tenant),
    "role": ("name", read_role),
    "route": ("id", read_route),
    "alert": ("name", read_alert),
}


def compare(request: ConfigurationRequest, stored: Configuration, *, may_read: bool) -> list[ConfigurationChange]:
    """What differs, in an order in which it can be written. Unless the asker `may_read`, it learns only which."""
    wanted: dict[str, dict[str, Any]] = {}
    for kind, (_, read) in KINDS.items():
        with about(f"{kind}s"):
            written = getattr(request, f"{kind}s")
            wanted[kind] = {
                name: read(name, decoding.fields_of(decoding.check_depth(bytes(raw)))) for name, raw in written.items()
            }
    check_no_cycle(roles := stored.roles | wanted["role"])
    # What is implied goes first, so that no cycle exists even between two requests.
    order = TopologicalSorter({name: role.implies for name, role in roles.items()}).static_order()
    wanted["role"] = {name: wanted["role"][name] for name in order if name in wanted["role"]}
    found = [change for kind in KINDS for change in _changes(kind, wanted[kind], getattr(stored, f"{kind}s"))]
    return found if may_read else [ConfigurationChange(kind=each.kind, name=each.name) for each in found]


def _changes(kind: str, wanted: Mapping[str, Any], stored: Mapping[str, Any]) -> Iterator[ConfigurationChange]:
    for name, item in wanted.items():
        if name not in stored:
            yield ConfigurationChange(kind=kind, name=name, is_new=True)
        elif fields := differing(stored[name], item):
            yield ConfigurationChange(kind=kind, name=name, changes=credentials.hidden_changes(fields))
