"""Routes: where calls go, and who may make them."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal, get_args

from msgspec.structs import replace

from meerkatctl.core.errors import Invalid, Problems, Refusal, in_field
from meerkatctl.core.routing import rates
from meerkatctl.core.routing.addresses import check_host, check_upstream, parse_proxy
from meerkatctl.core.routing.auth import Auth, check_auth, sent_values
from meerkatctl.core.routing.calls import MAX_TIMEOUT, check_expect_body, check_method, check_timeout
from meerkatctl.core.routing.credentials import check_not_hidden
from meerkatctl.core.routing.headers import canonical, check_headers, references
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.routing.paths import check_pattern, check_plain_path
from meerkatctl.core.routing.secrets import check_secret_name
from meerkatctl.core.timing.retries import Retry, check_retry, retry_meaning
from meerkatctl.core.values import decoding, durations
from meerkatctl.core.values.concurrency import DEFAULT_MAX_CONCURRENT, check_max_concurrent
from meerkatctl.core.values.declarations import Kind, declare, readable_by
from meerkatctl.core.values.names import check_roles, each, own_id
from meerkatctl.core.values.structs import Open, Wire, with_defaults
from meerkatctl.core.values.text import check_choice, check_count, check_id, check_length, check_line, check_number

IdentityMode = Literal["headers", "remote-user", "jwt", "none"]
On202 = Literal["report", "done"]

# What someone else's server expects, as `route add --external` sets it.
EXTERNAL = {"identity": "none", "on202": "done", "idempotencyHeader": "Idempotency-Key"}

_IDENTITY_HELP = "How its service is told who calls: headers (default), remote-user, jwt or none."


class EndpointRule(Wire, kw_only=True, omit_defaults=False):
    """A call whose method and path match must hold one of `roles`. A method of `*` is any."""

    method: str = "*"
    path: str
    roles: list[str] = []


def _check_endpoint(rule: EndpointRule) -> EndpointRule:
    method = rule.method if rule.method == "*" else check_method(rule.method)
    return EndpointRule(method=method, path=check_pattern(rule.path), roles=check_roles(rule.roles))


def _check_signing_secrets(names: list[str]) -> list[str]:
    check_count(len(names), 2)
    if any(name.startswith("whsec_") for name in names):
        raise Invalid("it holds a secret itself; store that with meerkatctl secret set NAME, and give the NAME")
    return [check_secret_name(name) for name in dict.fromkeys(names)]


def _check_idempotency_header(name: str) -> str:
    check_headers({name: ""})
    return name


def _check_query(parameters: dict[str, str]) -> dict[str, str]:
    check_count(len(parameters), 20)
    check_not_hidden(parameters)
    for name, value in parameters.items():
        check_line(name, 200, least=1)
        check_line(value, 1000)
    return parameters


_check_headers = partial(check_headers, limit=20, allowed=["authorization"])
_check_hold_after = partial(check_number, of="calls", most=1000)
_check_ca = partial(check_length, limit=100_000, least=1)


class Route(Wire, kw_only=True):
    """A service's address and its rules. The id comes from the request's path."""

    id: Annotated[str, declare(Kind.OWN, "The name that schedules use for it.")] = ""
    upstream: Annotated[
        str, declare(Kind.TEXT, "The service, with an optional base path.", check_upstream, metavar="URL")
    ]
    paths: Annotated[
        list[str],
        declare(
            Kind.TEXTS, "Take only such paths, as /jobs/**.", each(check_pattern), flags=("--path",), metavar="PATTERN"
        ),
    ] = []
    methods: Annotated[
        list[str],
        declare(Kind.NAMES, "Take only these methods.", each(check_method), flags=("--method",), metavar="VERB"),
    ] = []
    roles: Annotated[
        list[str], declare(Kind.NAMES, "A call must hold one of these.", check_roles, flags=("--role",))
    ] = []
    tenants: Annotated[
        list[str], declare(Kind.NAMES, "Only these organisations.", each(check_id), flags=("--tenant",), metavar="ID")
    ] = []
    endpoints: Annotated[
        list[EndpointRule], declare(Kind.OWN, "Further rules for some paths, in order.", each(_check_endpoint))
    ] = []
    strip_prefix: Annotated[
        str | None, declare(Kind.TEXT, "Cut this from each path's start.", check_plain_path, metavar="PATH")
    ] = None
    set_headers: Annotated[
        dict[str, str], declare(Kind.HEADERS, "Set a header.", _check_headers, flags=("--header", "--set-header", "-H"))
    ] = {}
    set_query: Annotated[
        dict[str, str], declare(Kind.PAIRS, "Add a parameter to each query, as key='${secret}'.", _check_query)
    ] = {}
    allow_get: Annotated[bool, declare(Kind.SWITCH, "Let its schedules use GET.")] = False
    host: Annotated[str | None, declare(Kind.TEXT, "The Host header.", check_host, metavar="NAME")] = None
    identity: Annotated[
        Open[IdentityMode],
        declare(Kind.TEXT, _IDENTITY_HELP, partial(check_choice, choices=get_args(IdentityMode)), metavar="MODE"),
    ] = "headers"
    auth: Annotated[Auth | None, declare(Kind.GROUP, "The credentials that its service wants.", check_auth)] = None
    client_cert: Annotated[
        str | None,
        declare(
            Kind.TEXT,
            "For mutual TLS: the vault secret that holds a certificate and its key, in PEM.",
            check_secret_name,
            metavar="SECRET",
        ),
    ] = None
    proxy: Annotated[
        str | None,
        declare(
            Kind.TEXT,
            "Call through this HTTP proxy, as 'http://user:${secret}@host:3128'.",
            readable_by(parse_proxy),
            metavar="URL",
        ),
    ] = None
    idempotency_header: Annotated[
        str | None,
        declare(Kind.TEXT, "Send the turn's identifier in this header.", _check_idempotency_header, metavar="NAME"),
    ] = None
    on202: Annotated[
        Open[On202],
        declare(
            Kind.TEXT,
            "After a 202: wait for a report (default), or count the run as done.",
            partial(check_choice, choices=get_args(On202)),
            metavar="report|done",
        ),
    ] = "report"
    expect_body: Annotated[
        str | None,
        declare(Kind.TEXT, "Fail a success whose body lacks this RE2 expression.", check_expect_body, metavar="REGEX"),
    ] = None
    timeout: Annotated[
        str | None,
        declare(
            Kind.DURATION, "Answer 504 after this long, up to 30m. Its schedules may ask for as long.", check_timeout
        ),
    ] = None
    max_concurrent: Annotated[
        int, declare(Kind.NUMBER, "Calls at once from each node. Default 64.", check_max_concurrent)
    ] = DEFAULT_MAX_CONCURRENT
    ca: Annotated[str | None, declare(Kind.OWN, "A private authority's PEM certificate.", _check_ca)] = None
    retry: Annotated[
        Retry | None, declare(Kind.GROUP, "The retry policy of its schedules.", check_retry, meaning=retry_meaning)
    ] = None
    rate: Annotated[
        str | None,
        declare(Kind.TEXT, "At most so many calls, as 5/s, 300/m or 1000/h.", readable_by(rates.parse), metavar="RATE"),
    ] = None
    hold_after: Annotated[
        int | None,
        declare(Kind.NUMBER, "Hold it after so many calls in a row that find the service away.", _check_hold_after),
    ] = None
    keep_answers: Annotated[bool, declare(Kind.SWITCH, "Keep the first 2 KiB of each answer in the history.")] = False
    signing_secrets: Annotated[
        list[str],
        declare(
            Kind.NAMES,
            "Sign each call with this vault secret, as Standard Webhooks does. Two during a rotation.",
            _check_signing_secrets,
            flags=("--signing-secret", "--signing-secrets"),
        ),
    ] = []
    hold: Hold | None = None  # as read, while one is booked or in force. Writing the route leaves it alone

    def written(self) -> "Route":
        """The route without its hold, which is not one of the written fields."""
        return replace(self, hold=None)

    def shown(self) -> dict[str, Any]:
        """The route as the API shows it: with the defaults filled in, and without what has no value."""
        return with_defaults(self)


def addresses_of(route: Route) -> dict[str, str]:
    """Every address that the route makes the daemon contact or name, by field. Each is a URL without a login."""
    found = {
        "upstream": route.upstream,
        "host": route.host and f"{route.upstream.partition('://')[0]}://{route.host}",
        "auth.oauth2.tokenUrl": route.auth and route.auth.oauth2 and route.auth.oauth2.token_url,
        "proxy": route.proxy and parse_proxy(route.proxy).url,
    }
    return {field: url for field, url in found.items() if isinstance(url, str)}


def secrets_of(route: Route) -> list[str]:
    """The name of every secret that the route itself may use, a bare `$name` included."""
    values = [*route.set_headers.values(), *values_beside_headers(route)]
    sent = [name for value in values for name in references(value)]
    return list(dict.fromkeys([*sent, *withheld_secrets(route)]))


def values_beside_headers(route: Route) -> list[str]:
    """The values of its query and its auth, which are sent with their references filled."""
    return [*route.set_query.values(), *(sent_values(route.auth) if route.auth else ())]


def withheld_secrets(route: Route) -> dict[str, str]:
    """The route's secrets that no service is ever sent, by name, each with what the route does with it."""
    uses = dict.fromkeys(route.signing_secrets, "signs with")
    if route.auth and route.auth.oauth2:
        uses |= dict.fromkeys(references(route.auth.oauth2.client_secret), "gets its tokens with")
    if route.client_cert:
        uses[route.client_cert] = "has its client certificate in"
    if route.proxy and (name := parse_proxy(route.proxy).secret):
        uses[name] = "logs in to its proxy with"
    return uses


def longest_timeout(route: Route) -> int:
    """The longest timeout that a schedule on the route may ask for."""
    return max(durations.parse_iso(route.timeout), MAX_TIMEOUT) if route.timeout else MAX_TIMEOUT


def read_route(route_id: str, fields: decoding.Fields) -> Route:
    route = decoding.read_fields(fields, Route).written()
    route.id = own_id(route_id, route.id)
    if problems := list(_contradictions(route)):
        raise Problems(problems)
    return route


def _contradictions(route: Route) -> Iterator[Refusal]:
    headers, is_secure = set(map(canonical, route.set_headers)), route.upstream.lower().startswith("https:")
    if route.identity == "jwt" and "authorization" in headers:
        yield in_field("setHeaders", "Authorization carries the JWT on this route; choose another identity")
    if route.identity == "jwt" and route.auth:
        yield in_field("auth", "Authorization carries the JWT on this route; choose another identity")
    if route.auth and "authorization" in headers:
        yield in_field("auth", "setHeaders sets Authorization too; keep one")
    if route.idempotency_header and canonical(route.idempotency_header) in headers:
        yield in_field("idempotencyHeader", "setHeaders sets that header too; keep one")
    if route.client_cert and not is_secure:
        yield in_field("clientCert", "only TLS can show a certificate; give an https upstream")
    if route.proxy and route.host and not is_secure:
        yield in_field("host", "a proxy replaces the Host of a plain call; use an https upstream, or leave one out")
