"""Delivers a run to a route: the door's rules, then the secrets and the identity, then the call."""

from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from meerkat_daemon.delivery.call import Call
from meerkat_daemon.delivery.http.access_tokens import AccessTokens, TokenKey
from meerkat_daemon.delivery.http.connection import connection_of
from meerkat_daemon.vault.vault import Vault
from meerkatctl.core import outcomes
from meerkatctl.core.access import signing
from meerkatctl.core.errors import Invalid
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import credentials, door, oauth, tracing, webhooks
from meerkatctl.core.routing.auth import fixed_authorization
from meerkatctl.core.routing.headers import expand
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.routing.table import Carried
from meerkatctl.core.schedules.body import payload
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.values import scrubbing
from meerkatctl.core.values.durations import parse_iso, spell
from meerkatctl.core.values.moments import rfc3339
from meerkatctl.system.caller import Caller, CallFailed, Request
from meerkatctl.system.es256 import Jwt


class FrontDoor:
    def __init__(
        self,
        caller: Caller,
        vault: Vault,
        tokens: AccessTokens,
        now: Callable[[], int],
        credentials_now: Callable[[], int],
    ) -> None:
        self._caller, self._vault, self._tokens = caller, vault, tokens
        self._now, self._credentials_now = now, credentials_now
        self._fill_once = lru_cache(maxsize=256)(self._fill)  # calls share its results, so change none

    async def deliver(self, call: Call) -> Outcome:
        spec = call.spec
        if refusal := door.refusal(spec, call.carried, call.configuration, self._now()):
            return refusal
        route = call.configuration.routes[spec.route_id]
        try:
            request, secrets, token_key = self._prepare(call, route)
        except Invalid as unusable:
            return outcomes.refused(403, unusable.message)
        if token_key:
            return await self._send_with_token(call, route, request, secrets, token_key)
        return await self._send(spec, route, request, secrets)

    async def _send_with_token(
        self, call: Call, route: Route, request: Request, secrets: list[str], key: TokenKey
    ) -> Outcome:
        token = await self._tokens.get(key, secrets, request.timeout)
        if isinstance(token, Outcome):
            return token
        self._tokens.note_carried(call.run_id, call.attempt, token)
        request.headers["Authorization"] = f"Bearer {token}"
        outcome = await self._send(call.spec, route, request, [*secrets, token])
        if outcome.status == 401:
            self._tokens.drop(key, token)
        if outcome.kind != "accepted":
            return outcome
        # A report may echo the token, and to any node.
        sealed = self._vault.key_in_use(call.configuration).seal(token, oauth.TOKEN_LABEL)
        return replace(outcome, secrets={oauth.TOKEN_LABEL: sealed})

    def _prepare(self, call: Call, route: Route) -> tuple[Request, list[str], TokenKey | None]:
        """The request, the secrets to scrub from its answer, and which access token it still needs."""
        spec, configuration = call.spec, call.configuration
        body, content_type = payload(spec.body)
        filled, released = self._fill_once(call.carried)
        headers, secrets = self._headers(call, route, content_type, filled, released)
        withheld = {}
        if route.id in configuration.withheld_by_route:
            withheld = self._vault.opened(door.sealed_withheld(spec, configuration))
            secrets += (value for name, value in withheld.items() if name != route.client_cert)
        if route.signing_secrets:
            keys = [webhooks.check_secret(name, withheld[name]) for name in route.signing_secrets]
            headers = door.overriding(headers, webhooks.headers(keys, call.turn_id, body, self._credentials_now()))
        connection, token_key = connection_of(route, withheld), None
        if connection.proxy and connection.proxy.login:
            secrets.append(connection.proxy.login)
        if route.auth and route.auth.oauth2:
            token_key = TokenKey(route.id, oauth.Client.of(route.auth.oauth2, released | withheld), connection)
        url, deadline = door.url(spec, route, released), door.deadline(parse_iso(spec.timeout), route)
        wants_body = bool(route.keep_answers or spec.expect_body or route.expect_body)
        jwt = self._jwt(call) if route.identity == "jwt" else None
        return connection.request(spec.method, url, headers, body, deadline, wants_body, jwt), secrets, token_key

    def _jwt(self, call: Call) -> Jwt:
        signer = self._vault.signer(signing.signing(call.configuration.signing_keys, self._now()))
        roles = call.configuration.effective_roles(call.spec)
        return signer.unsigned(call.spec, call.turn_id, call.run_id, roles, self._credentials_now())

    def _fill(self, carried: Carried) -> tuple[dict[str, str], dict[str, str]]:
        """The written headers with their references filled, and the values of all the secrets that are carried."""
        released = self._vault.opened(carried.secrets)
        for name, value in released.items():
            if "\n" in value or "\r" in value:
                raise Invalid(f"the secret {name} has several lines, so it can only be a route's clientCert")
        return {name: expand(value, released.get) for name, value in carried.headers.items()}, released

    async def _send(self, spec: Spec, route: Route, request: Request, secrets: list[str]) -> Outcome:
        try:
            answer = await self._caller.call(request)
        except (TimeoutError, CallFailed) as failure:
            return _unanswered(failure, spec, route, request, secrets)
        success = outcomes.of_success(answer, spec.expect_body or route.expect_body, reports=route.on202 == "report")
        if route.keep_answers or not success:  # so its body will be stored
            secrets += answer.jwt, *credentials.literals(spec, route)
        outcome = success or outcomes.of_failure(answer, self._now(), secrets)
        return replace(outcome, answer=outcomes.kept(answer, secrets)) if route.keep_answers else outcome

    def _headers(
        self, call: Call, route: Route, default_type: str | None, filled: dict[str, str], released: dict[str, str]
    ) -> tuple[dict[str, str], list[str]]:
        """The call's headers, and every secret that it carries."""
        spec, secrets = call.spec, list(released.values())
        traceparent = tracing.traceparent(call.turn_id, call.run_id, call.attempt)
        headers = door.with_defaults(filled, spec.content_type or default_type, traceparent)
        if route.host:
            headers["Host"] = route.host
        if route.identity != "jwt":
            headers |= door.identity_headers(route.identity, call.configuration.effective_roles(spec), spec.tenant_id)
        if route.auth and not route.auth.oauth2:
            scheme, credential = fixed_authorization(route.auth, released)
            secrets.append(credential)
            headers["Authorization"] = f"{scheme} {credential}"
        if route.idempotency_header:
            headers = door.overriding(headers, {route.idempotency_header: call.turn_id})
        due, since = rfc3339(call.due_at), None if call.since is None else rfc3339(call.since)
        headers |= door.job_headers(call.schedule_id, call.turn_id, call.run_id, call.attempt, due, since)
        return headers, secrets


def _unanswered(
    failure: TimeoutError | CallFailed, spec: Spec, route: Route, request: Request, secrets: list[str]
) -> Outcome:
    if isinstance(failure, CallFailed):
        reason = failure.describe(route.upstream, request.proxy)
        return outcomes.unanswered(failure.status, scrubbing.safe_detail(reason, secrets))
    if request.timeout == parse_iso(spec.timeout):
        return outcomes.timed_out(request.timeout)
    return outcomes.unanswered(504, f"no answer within the {spell(request.timeout)} that route {route.id} allows")
