"""The front door's rules: whether a schedule's call may pass, and with which headers."""

from collections.abc import Collection, Mapping, Sequence
from itertools import product

from meerkatctl.core import outcomes
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import paths, tracing
from meerkatctl.core.routing.calls import MAX_TIMEOUT
from meerkatctl.core.routing.credentials import hidden_field
from meerkatctl.core.routing.headers import canonical, expand, references
from meerkatctl.core.routing.routes import IdentityMode, Route, longest_timeout, secrets_of, values_beside_headers
from meerkatctl.core.routing.secrets import SealedSecret, secret_key
from meerkatctl.core.routing.table import Carried, Outgoing, RoutingTable
from meerkatctl.core.targets.directory import RoleRule
from meerkatctl.core.values.durations import parse_iso, spell
from meerkatctl.core.values.text import listed, quoted

CALLER = "meerkat"
_NOTHING = Carried()
_MOST_SHARED = 256


def refusal(call: Outgoing, carried: Carried, table: RoutingTable, now: int | None) -> Outcome | None:
    """The door's own answer to a call that may not pass. Without `now`, opening hours are not looked at."""
    route = table.routes.get(call.route_id)
    if route is None:
        return outcomes.missing(f"the route {quoted(call.route_id)} no longer exists")
    if reason := _wrong_method_or_path(call, route):
        return outcomes.refused(404, reason)
    reason = unwanted_get(call, route) or _wrong_organisation(call, route, table, now)
    if reason := reason or _wrong_roles(call, route, table):
        return outcomes.refused(403, reason)
    if route.strip_prefix and paths.without_prefix(call.path, route.strip_prefix) is None:
        return outcomes.refused(404, f"route {route.id} takes only paths under {route.strip_prefix}")
    if carried.unfilled:
        return outcomes.refused(403, f"{carried.unfilled}; see meerkatctl secret set")
    for name, use in table.withheld_by_route.get(route.id, {}).items():
        if table.secret_released(name, call, to_send=False) is None:
            return outcomes.refused(
                403, f"route {route.id} {use} the secret {name}, which is missing or not released to it"
            )
    return None


def unwanted_get(call: Outgoing, route: Route) -> str | None:
    if call.method != "GET" or route.allow_get:
        return None
    return (
        "GET only reads, and a scheduled call is an action; use POST, or have root set the route's allowGet with: "
        f"meerkatctl route update {route.id} --allow-get"
    )


def excessive_timeout(timeout: str, route: Route) -> str | None:
    asked, allowed = parse_iso(timeout), longest_timeout(route)
    if asked <= allowed:
        return None
    return (
        f"route {route.id} allows a call {spell(allowed)}, not {spell(asked)}; answer 202 and report, or have root "
        f"allow more with: meerkatctl route update {route.id} --timeout {spell(asked)}"
    )


def deadline(timeout: int, route: Route) -> int:
    """How long a call may take, given its schedule's timeout."""
    return min(timeout, parse_iso(route.timeout) if route.timeout else MAX_TIMEOUT)


def refusal_of_target(call: Outgoing, rule: RoleRule, table: RoutingTable, now: int | None) -> Outcome | None:
    reason = _closed_organisation(call, table, now) or _unmet_role_rule([rule], call, table)
    return outcomes.refused(403, reason) if reason else None


def url(call: Outgoing, route: Route, secrets: Mapping[str, str]) -> str:
    path = paths.without_prefix(call.path, route.strip_prefix) if route.strip_prefix else call.path
    assert path is not None
    if route.set_query:
        parameters = {name: expand(value, secrets.get) for name, value in route.set_query.items()}
        path = paths.with_parameters(path, parameters)
    return route.upstream.removesuffix("/") + paths.encode(path)


def written_headers(call: Outgoing, route: Route) -> dict[str, str]:
    """Merges a schedule's headers with its route's, which win, as does its contentType. Vault references stay in."""
    if not call.headers:
        return route.set_headers
    if not (call.content_type or route.set_headers):
        return call.headers
    return own_headers(call.headers, call.content_type, route.set_headers) | route.set_headers


def own_headers(headers: Mapping[str, str], content_type: str | None, others: Collection[str] = ()) -> dict[str, str]:
    """Those of a schedule's headers that neither its contentType nor one of the `others` overrides."""
    overridden = {*map(canonical, others), *(["content-type"] if content_type else [])}
    return {name: value for name, value in headers.items() if canonical(name) not in overridden}


def with_defaults(written: Mapping[str, str], content_type: str | None, traceparent: str | None) -> dict[str, str]:
    """The written headers as they are sent, with a trace and a type unless they have their own."""
    headers = {name: value.strip() for name, value in written.items()}
    if traceparent and tracing.written_trace_id(written) is None:
        headers["traceparent"] = traceparent
    if content_type and "content-type" not in map(canonical, written):
        headers["Content-Type"] = content_type
    return headers


def overriding(headers: Mapping[str, str], winners: Mapping[str, str]) -> dict[str, str]:
    """The headers with the `winners` in place of any that a server would read as the same."""
    return own_headers(headers, None, winners) | dict(winners)


def carried_by(call: Outgoing, table: RoutingTable) -> Carried:
    """What a call made now would carry. Calls that are written alike, as most of a burst's are, share the answer."""
    if (route := table.routes.get(call.route_id)) is None:
        return Carried(trace_id=tracing.written_trace_id(call.headers))
    if not (call.headers or route.set_headers or route.set_query or route.auth):
        return _NOTHING
    key = (route.id, call.tenant_id, call.content_type, *call.headers.items())
    if (carried := table.shared_by_calls.get(key)) is None:
        if len(table.shared_by_calls) >= _MOST_SHARED:
            table.shared_by_calls.clear()
        carried = table.shared_by_calls[key] = _carried(call, route, table)
    return carried


def _carried(call: Outgoing, route: Route, table: RoutingTable) -> Carried:
    headers, secrets, unfilled = written_headers(call, route), {}, None
    for value in _values_to_fill(headers, route):
        for name in references(value):
            if secret := table.secret_released(name, call):
                secrets[secret_key(name, secret.tenant_id)] = secret.sealed
            elif name in references(value, only_braced=True):
                unfilled = unfilled or why_unfilled(name, call, table)
    return Carried(headers, secrets, unfilled, tracing.written_trace_id(headers))


def _values_to_fill(headers: Mapping[str, str], route: Route) -> list[str]:
    return [*headers.values(), *values_beside_headers(route)]


def secret_names(call: Outgoing, table: RoutingTable, *, only_braced: bool = False) -> list[str]:
    names: list[str] = []
    if route := table.routes.get(call.route_id):
        for value in _values_to_fill(written_headers(call, route), route):
            names += references(value, only_braced=only_braced)
    return list(dict.fromkeys(names))


def why_unfilled(name: str, call: Outgoing, table: RoutingTable) -> str | None:
    if table.secret_released(name, call):
        return None
    if table.secret_released(name, call, to_send=False):
        return f"the secret {name} is not released to a call: it is a route's signing key, client secret or the like"
    return f"the secret {name} is " + (
        f"not released to route {call.route_id}" if table.secret_named(name, call) else "missing"
    )


def uses_secret(call: Outgoing, secret: SealedSecret, table: RoutingTable) -> bool:
    """Whether a call made now would carry this secret."""
    return secret.name in secret_names(call, table) and table.secret_released(secret.name, call) == secret


def route_uses_secret(route: Route, secret: SealedSecret) -> bool:
    """Whether the route's own fields would use this secret in some call."""
    is_named = secret.name in secrets_of(route)
    is_for_its_owner = not (secret.tenant_id and route.tenants) or secret.tenant_id in route.tenants
    return is_named and is_for_its_owner and (not secret.routes or route.id in secret.routes)


def sealed_withheld(call: Outgoing, table: RoutingTable) -> dict[str, str]:
    """The sealed secrets that a call needs and does not carry, by their `secret_key`."""
    sealed = {}
    for name in table.withheld_by_route.get(call.route_id, ()):
        if secret := table.secret_released(name, call, to_send=False):
            sealed[secret_key(name, secret.tenant_id)] = secret.sealed
    return sealed


def job_headers(
    schedule_id: str, turn_id: str, run_id: str, attempt: int, due: str, since: str | None
) -> dict[str, str]:
    headers = {
        "Meerkat-Job": schedule_id,
        "Meerkat-Job-Turn": turn_id,
        "Meerkat-Job-Run": run_id,
        "Meerkat-Job-Attempt": str(attempt),
        "Meerkat-Job-Due": due,
    }
    return headers | {"Meerkat-Job-Since": since} if since else headers


def identity_headers(mode: IdentityMode, roles: Collection[str], tenant_id: str | None) -> dict[str, str]:
    """The headers that tell a service who calls, in the route's identity modes `headers` and `remote-user`."""
    if mode == "headers":
        headers = {"X-Remote-User": CALLER}
    elif mode == "remote-user":
        headers = {"REMOTE_USER": CALLER, "Remote-User": CALLER}
    else:
        return {}
    headers["X-Roles"] = ",".join(sorted(roles))
    if tenant_id:
        headers["X-Tenant"] = tenant_id
    return headers


def _wrong_method_or_path(call: Outgoing, route: Route) -> str | None:
    if route.methods and call.method not in route.methods:
        return f"route {route.id} takes {listed(route.methods)}, not {call.method}"
    if route.paths and not any(paths.matches(pattern, call.path) for pattern in route.paths):
        return f"route {route.id} does not take {quoted(hidden_field(call.path))}; it takes {listed(route.paths)}"
    return None


def _wrong_organisation(call: Outgoing, route: Route, table: RoutingTable, now: int | None) -> str | None:
    if route.tenants and call.tenant_id not in route.tenants:
        own = f"belongs to {call.tenant_id}" if call.tenant_id else "has no organisation"
        return f"route {route.id} is for {listed(route.tenants)}, and the schedule {own}"
    return _closed_organisation(call, table, now)


def _closed_organisation(call: Outgoing, table: RoutingTable, now: int | None) -> str | None:
    if not call.tenant_id:
        return None
    tenant = table.tenants.get(call.tenant_id)
    if tenant is None:
        return f"the organisation {call.tenant_id} no longer exists"
    if now is not None and not tenant.is_open(now):
        return f"{tenant.id} is closed; its hours are {listed(map(str, tenant.hours), 'and')} in {tenant.timezone}"
    return None


def _wrong_roles(call: Outgoing, route: Route, table: RoutingTable) -> str | None:
    rules = [RoleRule(f"route {route.id}", route.roles)] if route.roles else []
    # Servlet containers drop `;parameters` before they route, and Express ignores case. Each reading has its rule.
    readings = product({call.path, paths.without_parameters(call.path)}, (False, True)) if route.endpoints else ()
    for path, in_any_case in readings:
        for endpoint in route.endpoints:
            if endpoint.method in ("*", call.method) and paths.matches(endpoint.path, path, in_any_case=in_any_case):
                rules.append(RoleRule(f"{endpoint.path} on route {route.id}", endpoint.roles))
                break
    return _unmet_role_rule(rules, call, table)


def _unmet_role_rule(rules: Sequence[RoleRule], call: Outgoing, table: RoutingTable) -> str | None:
    for rule in rules:
        held = table.effective_roles(call)
        if not rule.admits(held):
            holds = listed(sorted(held), "and") if held else "no role"
            return f"{rule.owner} wants the role {listed(rule.roles)}, and the schedule holds {holds}"
    return None
