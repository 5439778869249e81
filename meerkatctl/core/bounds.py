"""What a bounded token sees of the configuration, and what an admin may write within its bounds."""

from dataclasses import replace

from msgspec import structs

from meerkatctl.core.access import patterns
from meerkatctl.core.access.reach import EVERYTHING, Reach
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.alerting.alerts import Alert, Match
from meerkatctl.core.alerting.mutes import Mute
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import Conflict, Forbidden
from meerkatctl.core.routing.routes import Route, addresses_of, secrets_of
from meerkatctl.core.routing.secrets import SealedSecret, secret_key
from meerkatctl.core.values.moments import rfc3339
from meerkatctl.core.values.text import listed


def seen_by(reach: Reach, whole: Configuration) -> Configuration:
    """The configuration of an installation that holds only what the token reaches. It is for reading, not for calls."""
    if reach == EVERYTHING:
        return whole
    alerts = {name: alert for name, alert in whole.alerts.items() if _field_beyond_reach(reach, alert) is None}
    return replace(
        whole,
        routes={key: it for key, it in whole.routes.items() if reach.covers(key)},
        holds={key: it for key, it in whole.holds.items() if reach.covers(key)},
        roles={name: it for name, it in whole.roles.items() if reach.roles is None or name in reach.roles},
        tenants={key: it for key, it in whole.tenants.items() if reach.tenant_id in (None, key)},
        identities={
            name: structs.replace(it, mobs=[mob for mob in it.mobs if reach.covers(f"mob:{mob}")])
            for name, it in whole.identities.items()
            if reach.covers(f"identity:{name}")
        },
        mobs={name: it for name, it in whole.mobs.items() if reach.covers(f"mob:{name}")},
        secrets={key: it for key, it in whole.secrets.items() if _is_its_own(reach, it, whole)},
        alerts=alerts,
        mutes={key: it for key, it in whole.mutes.items() if _is_mute_seen(reach, it, alerts)},
    )


def check_route(token: Token, reach: Reach, route: Route, whole: Configuration) -> None:
    """Refuses a route that leads beyond an admin's upstreams, or that uses a secret which is not its own."""
    if token.upstreams is None:
        return
    if not reach.covers(route.id):
        raise reach.refusal("id", "routes")
    check_is_no_others_channel(reach, route.id, whole)
    for field, address in addresses_of(route).items():
        if not patterns.fits(address, token.upstreams):
            raise Forbidden(f"{field}: this token's routes may lead only to {listed(token.upstreams)}; use that", field)
    for name in secrets_of(route):
        # An organisation's secret of that name would be used for its schedules, so each must be the admin's own.
        named = [secret for secret in whole.secrets.values() if secret.name == name]
        if not (named and all(_is_its_own(reach, it, whole) and route.id in it.routes for it in named)):
            raise Forbidden(
                "the route refers to a secret that is not this token's own; store that first with "
                f"meerkatctl secret set NAME --route {route.id}, or write $$ for a dollar"
            )


def check_is_no_others_channel(reach: Reach, route_id: str, whole: Configuration) -> None:
    """Refuses to change a route through which messages about other teams are sent."""
    if any(alert.route_id == route_id and _field_beyond_reach(reach, alert) for alert in whole.alerts.values()):
        raise Forbidden(f"an alert beyond this token's bounds is sent through {route_id}; ask root to change the route")


def check_secret(reach: Reach, secret: SealedSecret, whole: Configuration) -> None:
    """Refuses a secret that could go beyond the token's routes, or that would stand in for another team's."""
    if reach == EVERYTHING:
        return
    if any(it.name == secret.name and not _is_its_own(reach, it, whole) for it in whole.secrets.values()):
        raise taken("secret", secret.name)
    others = (route for route in whole.routes.values() if not reach.covers(route.id))
    if any(secret.name in secrets_of(route) for route in others):
        raise taken("secret", secret.name)
    if not (secret.routes and all(map(reach.covers, secret.routes))):
        raise Forbidden(f"routes: list some, and only within {reach.bound('routes')}, as with --route ID", "routes")


def check_alert(reach: Reach, alert: Alert, whole: Configuration) -> None:
    """Refuses an alert that watches, or is sent through, anything beyond the token's bounds."""
    if reach == EVERYTHING:
        return
    if (old := whole.alerts.get(alert.name)) and (old.url_secret or _field_beyond_reach(reach, old)):
        raise taken("alert", alert.name)
    if alert.url_secret:
        advice = "send it through one of its routes, with routeId"
        raise Forbidden(f"urlSecret: such a URL could lead anywhere, so it is for root; {advice}", "urlSecret")
    if beyond := _field_beyond_reach(reach, alert):
        raise reach.refusal(*beyond)
    if reach.roles is not None and not reach.roles.issuperset(alert.roles):
        raise reach.refusal("roles")


def check_token(own: Token, token: Token, whole: Configuration) -> None:
    """Refuses a token that could do more than an admin's `own`, or for longer."""
    if own.upstreams is None:
        return
    if token.perimeter in ("identity", "root"):
        raise Forbidden("perimeter: an admin mints schedules, viewer, operator and admin tokens; use one", "perimeter")
    reach = Reach.of(own, whole.roles)
    if field := reach.exceeded_by(Reach.of(token, whole.roles)):
        raise Forbidden(f"{field}: the new token must be bounded within {reach.bound(field)}; give that", field)
    if not all(patterns.fits(pattern, own.upstreams) for pattern in token.upstreams or ()):
        raise Forbidden(f"upstreams: they must lie within {listed(own.upstreams)}; give those", "upstreams")
    if own.expires_at is not None and (token.expires_at is None or token.expires_at > own.expires_at):
        latest = rfc3339(own.expires_at * 1000)
        raise Forbidden(f"expiresAt: the new token must not outlive this one; give {latest} or earlier", "expiresAt")


def manages(own: Token, token: Token, whole: Configuration) -> bool:
    """Whether the token is one that `own` could have minted, and so may list and revoke."""
    try:
        check_token(own, token, whole)
    except Forbidden:
        return False
    return True


def taken(noun: str, name: str) -> Conflict:
    return Conflict(f"the name {name} is taken by another {noun}, beyond this token's bounds; use another")


def _is_its_own(reach: Reach, secret: SealedSecret, whole: Configuration) -> bool:
    if secret_key(secret.name, secret.tenant_id) in whole.channel_secrets:
        return False
    return bool(secret.routes) and all(map(reach.covers, secret.routes)) and reach.tenant_id in (None, secret.tenant_id)


def _field_beyond_reach(reach: Reach, alert: Alert) -> tuple[str, str] | None:
    """The alert's field that reaches too far, if any, with the token's field that bounds it."""
    match = alert.match or Match()
    if reach.destinations is not None and not (match.route and reach.covers(match.route)):
        return "match.route", "routes"
    if reach.tenant_id not in (None, match.tenant):
        return "match.tenant", "tenantId"
    if reach.roles is not None and (alert.only_roles is None or not reach.roles.issuperset(alert.only_roles)):
        return "onlyRoles", "roles"
    return ("routeId", "routes") if alert.route_id and not reach.covers(alert.route_id) else None


def _is_mute_seen(reach: Reach, mute: Mute, own_alerts: dict[str, Alert]) -> bool:
    return reach.covers(mute.route) if mute.route else mute.alert is None or mute.alert in own_alerts
