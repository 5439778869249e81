"""The front door's rules: whether a schedule's call may pass, and with which headers."""

from collections.abc import Collection, Sequence

from meerkatctl.core import outcomes
from meerkatctl.core.configuration import Configuration, secret_key
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import paths
from meerkatctl.core.routing.headers import canonical, references
from meerkatctl.core.routing.routes import IdentityMode, Route
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.values.text import listed, quoted

CALLER = "meerkat"
Rule = tuple[str, Sequence[str]]  # what has the rule, and the roles of which it wants one


def refusal(spec: Spec, configuration: Configuration, now: int | None) -> Outcome | None:
    """The door's own answer to a call that may not pass. Without `now`, opening hours are not looked at."""
    route = configuration.routes.get(spec.route_id)
    if route is None:
        return outcomes.missing(f"the route {quoted(spec.route_id)} no longer exists")
    if reason := _unmatched(spec, route):
        return outcomes.refused(404, reason)
    if reason := _wrong_organisation(spec, route, configuration, now) or _wrong_roles(spec, route, configuration):
        return outcomes.refused(403, reason)
    if route.strip_prefix and paths.without_prefix(spec.path, route.strip_prefix) is None:
        return outcomes.refused(404, f"route {route.id} takes only paths under {route.strip_prefix}")
    return None


def refusal_of_target(spec: Spec, rule: Rule, configuration: Configuration, now: int | None) -> Outcome | None:
    reason = _closed_organisation(spec, configuration, now) or _unmet([rule], spec, configuration)
    return outcomes.refused(403, reason) if reason else None


def identity_rule(name: str | None, configuration: Configuration) -> Rule:
    identity = configuration.identities.get(name or "")
    return (f"identity {identity.name}", identity.roles) if identity else ("", ())


def admits(identity: str, spec: Spec, configuration: Configuration) -> bool:
    return _unmet([identity_rule(identity, configuration)], spec, configuration) is None


def url(spec: Spec, route: Route) -> str:
    path = paths.without_prefix(spec.path, route.strip_prefix) if route.strip_prefix else spec.path
    assert path is not None
    return route.upstream.removesuffix("/") + paths.encode(path)


def written_headers(spec: Spec, route: Route) -> dict[str, str]:
    """The schedule's headers under its contentType and the route's, with their vault references still in them."""
    if not spec.headers:
        return route.set_headers
    overridden = {*map(canonical, route.set_headers), *(["content-type"] if spec.content_type else [])}
    own = {name: value for name, value in spec.headers.items() if canonical(name) not in overridden}
    return own | route.set_headers


def secret_names(spec: Spec, configuration: Configuration) -> list[str]:
    route = configuration.routes.get(spec.route_id)
    headers = written_headers(spec, route) if route else {}
    return list(dict.fromkeys(name for value in headers.values() for name in references(value))) if headers else []


def sealed_secrets(spec: Spec, configuration: Configuration) -> dict[str, str]:
    """Those that a call made now would carry, by their labels."""
    released = (configuration.secret_released(name, spec) for name in secret_names(spec, configuration))
    return {secret_key(secret.name, secret.tenant_id): secret.sealed for secret in released if secret}


def job_headers(schedule_id: str, run_id: str, attempt: int, due: str) -> dict[str, str]:
    return {
        "Meerkat-Job": schedule_id,
        "Meerkat-Job-Run": run_id,
        "Meerkat-Job-Attempt": str(attempt),
        "Meerkat-Job-Due": due,
    }


def identity_headers(mode: IdentityMode, roles: Collection[str], tenant_id: str | None) -> dict[str, str]:
    """Who calls, for the modes that say it in plain headers."""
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


def _unmatched(spec: Spec, route: Route) -> str | None:
    if route.methods and spec.method not in route.methods:
        return f"route {route.id} takes {listed(route.methods)}, not {spec.method}"
    if route.paths and not any(paths.matches(pattern, spec.path) for pattern in route.paths):
        return f"route {route.id} does not take {quoted(spec.path)}; it takes {listed(route.paths)}"
    return None


def _wrong_organisation(spec: Spec, route: Route, configuration: Configuration, now: int | None) -> str | None:
    if route.tenants and spec.tenant_id not in route.tenants:
        own = f"belongs to {spec.tenant_id}" if spec.tenant_id else "has no organisation"
        return f"route {route.id} is for {listed(route.tenants)}, and the schedule {own}"
    return _closed_organisation(spec, configuration, now)


def _closed_organisation(spec: Spec, configuration: Configuration, now: int | None) -> str | None:
    if not spec.tenant_id:
        return None
    tenant = configuration.tenants.get(spec.tenant_id)
    if tenant is None:
        return f"the organisation {spec.tenant_id} no longer exists"
    if now is not None and not tenant.is_open(now):
        return f"{tenant.id} is closed; its hours are {listed(map(str, tenant.hours), 'and')} in {tenant.timezone}"
    return None


def _wrong_roles(spec: Spec, route: Route, configuration: Configuration) -> str | None:
    rules = [(f"route {route.id}", route.roles)] if route.roles else []
    # Servlet containers drop `;parameters` before they route, so a rule holds for that reading of the path too.
    for path in {spec.path, paths.without_parameters(spec.path)} if route.endpoints else ():
        for endpoint in route.endpoints:
            if endpoint.method in ("*", spec.method) and paths.matches(endpoint.path, path):
                rules.append((f"{endpoint.path} on route {route.id}", endpoint.roles))
                break
    return _unmet(rules, spec, configuration)


def _unmet(rules: Sequence[Rule], spec: Spec, configuration: Configuration) -> str | None:
    for what, wanted in rules:
        held = configuration.effective_roles(spec)
        if wanted and held.isdisjoint(wanted):
            holds = listed(sorted(held), "and") if held else "no role"
            return f"{what} wants the role {listed(wanted)}, and the schedule holds {holds}"
    return None
