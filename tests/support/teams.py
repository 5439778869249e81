"""An installation that two teams share. Every name of the other team's begins with `OTHER`."""

from meerkatctl.client import Alert, Identity, Match, ReplayRequest, Role, Route, Tenant
from meerkatctl.core.values.durations import HOUR, SECOND
from tests.support.node import ok
from tests.support.waiting import until

OTHER = "zebra"


def fill(node, service, team, route):
    """Gives a team something of every kind, with a failing schedule that it returns."""
    client = node.client
    client.put_tenant(Tenant(id=f"{team}-org"))
    client.put_role(Role(name=f"{team}-role"))
    for each in dict.fromkeys((route, f"{team}-held")):
        client.put_route(Route(id=each, upstream=service.url))
    client.put_secret(f"{team}-key", "value", routes=[f"{team}-held"], tenant=f"{team}-org")
    client.put_identity(Identity(name=f"{team}-worker", mobs=[f"{team}-mob"]))
    match = Match(route=route, tenant=f"{team}-org")
    client.put_alert(
        Alert(name=f"{team}-alert", match=match, route_id=route, gather="PT1S", only_roles=[f"{team}-role"])
    )
    own = {"tenantId": f"{team}-org", "role": f"{team}-role", "metadata": {"team": team}, "expectWithin": "PT1S"}
    service.answers(500)
    failing = node.create(name=f"{team}-job", routeId=route, every="PT10M", **own)
    node.rows(failing, 1)
    client.delete(node.create(name=f"{team}-gone", routeId=route, cron="@yearly", **own))
    client.hold_route(f"{team}-held", note=f"{team}-note")
    node.create(name=f"{team}-waits", routeId=f"{team}-held", **own)
    client.create_batch(ReplayRequest(which="calendar", since=node.moment(-HOUR)), everything=True)
    ok(
        node.root.put(
            "/api/mutes", json={"until": node.moment(HOUR), "alert": f"{team}-alert", "route": f"{team}-held"}
        )
    )
    node.mint(name=f"{team}-token", routes=[f"{team}-held"], tenant_id=f"{team}-org", roles=[f"{team}-role"])
    for _ in range(3):
        node.leap(SECOND)
    until(lambda: any(each.alert == f"{team}-alert" for each in client.status().undelivered))
    return failing
