"""Routes, and holding them."""

from cryptography import x509
from msgspec.structs import replace

from meerkat_daemon.db import config
from meerkat_daemon.operations import documents
from meerkat_daemon.operations.operation import Operation, reads, writes
from meerkat_daemon.routes import queries
from meerkat_daemon.schedules.queries import counts
from meerkat_daemon.schedules.use_cases import reach
from meerkat_daemon.vault import client_certificates
from meerkatctl.core import bounds
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.routing import admission, holds, webhooks
from meerkatctl.core.routing.admission import FRESH, RouteState
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.values.moments import rfc3339


@reads
def listed(op: Operation) -> list[Route]:
    states = queries.every(op.tx)
    return [_with_hold(op, op.visible, route, states.get(route.id, FRESH)) for route in op.visible.routes.values()]


@reads
def get(op: Operation, route_id: str) -> Route:
    return _read_with_hold(op, route_id)


@writes
def put(op: Operation, route: Route) -> Route:
    bounds.check_route(op.actor.token, op.reach, route, config.lock(op.tx))
    reach.check_has_all_of(op, route.id, "write")
    if route.ca:
        _check_authority(route.ca)
    _check_secrets(op, route)
    documents.put(op, "route", route.id, route, route.upstream)
    if not route.hold_after:
        queries.reset_breaker(op.tx, route.id)
    if not (route.hold_after or route.rate):
        queries.end_asked_wait(op.tx, route.id)
    return _read_with_hold(op, route.id)


@writes
def delete(op: Operation, route_id: str, *, force: bool) -> None:
    documents.delete(op, "route", route_id)
    reach.check_has_all_of(op, route_id, "delete")
    bounds.check_is_no_others_channel(op.reach, route_id, op.configuration)
    config.remove(op.tx, "holds", route_id)
    queries.forget(op.tx, route_id)
    if not force:
        documents.check_no_alert_uses(op, "route", route_id, lambda alert: alert.route_id)
        documents.check_unused("route", route_id, counts.on_route(op.tx, route_id))


@writes
def hold(op: Operation, route_id: str, wanted: Hold) -> Route:
    _check_may_hold(op, route_id, "hold")
    config.put(op.tx, "holds", route_id, wanted)
    until = f" until {rfc3339(holds.ends_at(wanted))}" if wanted.until else ""
    note = f": {wanted.note}" if wanted.note else ""
    op.audit("route.hold", (route_id, f"from {rfc3339(holds.starts_at(wanted))}{until}{note}"))
    return _read_with_hold(op, route_id)


@writes
def release(op: Operation, route_id: str) -> None:
    """Ends the hold that is booked or in force, the breaker's, and a wait that the service asked for."""
    _check_may_hold(op, route_id, "release")
    config.remove(op.tx, "holds", route_id)
    queries.reset_breaker(op.tx, route_id)
    queries.end_asked_wait(op.tx, route_id)
    op.audit("route.release", (route_id, ""))


def holds_by_route(op: Operation) -> dict[str, Hold]:
    found = {key: admission.hold_of(key, op.configuration, state, op.now) for key, state in _states(op).items()}
    return {key: hold for key, hold in found.items() if hold and op.reach.covers(key)}


def making_turns_wait(op: Operation) -> set[str]:
    table = op.configuration
    return {
        key for key, state in _states(op).items() if admission.makes_turns_wait(table.routes[key], table, state, op.now)
    }


def _states(op: Operation) -> dict[str, RouteState]:
    """The state of each route that has a hold, a rate or a breaker."""
    table, stored = op.configuration, queries.every(op.tx)
    return {
        key: stored.get(key, FRESH) for key in sorted(table.stateful_routes.union(table.holds)) if key in table.routes
    }


def _check_may_hold(op: Operation, route_id: str, verb: str) -> None:
    documents.find("route", route_id, bounds.seen_by(op.reach, config.lock(op.tx)).routes)
    reach.check_has_all_of(op, route_id, verb)


def _read_with_hold(op: Operation, route_id: str) -> Route:
    """As this transaction has left it."""
    table = bounds.seen_by(op.reach, config.current(op.tx))
    return _with_hold(op, table, documents.find("route", route_id, table.routes), queries.of(op.tx, route_id))


def _with_hold(op: Operation, table: Configuration, route: Route, state: RouteState) -> Route:
    return replace(route, hold=admission.hold_of(route.id, table, state, op.now))


def _check_secrets(op: Operation, route: Route) -> None:
    """Checks a route's signing secrets and certificate. One that does not exist yet is checked when it is stored."""
    if route.signing_secrets:
        with about("signingSecrets"):
            for key, value in _stored_secrets(op, route.signing_secrets).items():
                webhooks.check_new_secret(key, value)
    if route.client_cert:
        with about("clientCert"):
            for key, value in _stored_secrets(op, [route.client_cert]).items():
                client_certificates.read(key, value)


def _stored_secrets(op: Operation, names: list[str]) -> dict[str, str]:
    """The values under these names, the application's and each organisation's, by their `secret_key`."""
    stored = config.lock(op.tx).secrets
    return {key: op.resources.vault.unseal(each.sealed, key) for key, each in stored.items() if each.name in names}


def _check_authority(pem: str) -> None:
    if "PRIVATE KEY" in pem:
        raise Invalid("ca: it holds a private key, which every viewer could read; give the certificate alone", "ca")
    try:
        x509.load_pem_x509_certificates(pem.encode())
    except (ValueError, x509.InvalidVersion):
        raise Invalid("ca: it is not a certificate; give PEM text, from -----BEGIN CERTIFICATE-----", "ca") from None
