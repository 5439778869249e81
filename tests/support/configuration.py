"""Routes, roles and organisations, read as the daemon reads them."""

from meerkatctl.core.access.organisations import read_tenant
from meerkatctl.core.access.roles import Role
from meerkatctl.core.routing.routes import read_route
from meerkatctl.core.schedules.body import json_body
from meerkatctl.core.values import decoding

ROLES = {"owner": Role(name="owner", implies=["admin"]), "admin": Role(name="admin", implies=["fetch", "purge"])}


def route_of(**fields):
    return read_route("svc", decoding.fields_of(json_body({"upstream": "http://127.0.0.1:1/base/"} | fields)))


def tenant_of(**fields):
    return read_tenant("acme", decoding.fields_of(json_body(fields)))
