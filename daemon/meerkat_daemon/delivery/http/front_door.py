"""Delivers a run to a route: the door's rules, then the secrets and the identity, then the call."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from meerkat_daemon.delivery.call import Call
from meerkat_daemon.vault.vault import Vault
from meerkatctl.core import outcomes
from meerkatctl.core.access import signing
from meerkatctl.core.errors import Invalid
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import credentials, door, tracing, webhooks
from meerkatctl.core.routing.headers import canonical, expand
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.routing.secrets import secret_key
from meerkatctl.core.schedules.body import payload
from meerkatctl.core.values import scrubbing
from meerkatctl.core.values.durations import parse_iso, spell
from meerkatctl.core.values.moments import rfc3339
from meerkatctl.system.caller import Caller, CallFailed, Request


class FrontDoor:
    def __init__(
        self, caller: Caller, vault: Vault, now: Callable[[], int], credentials_now: Callable[[], int]
    ) -> None:
        self._caller, self._vault = caller, vault
        self._now, self._credentials_now = now, credentials_now

    async def deliver(self, call: Call) -> Outcome:
        spec = call.spec
        if refusal := door.refusal(spec, call.configuration, self._now()):
            return refusal
        route = call.configuration.routes[spec.route_id]
        body, content_type = payload(spec.body)
        released = self._vault.opened(call.secrets) if call.secrets else {}
        headers, secrets = self._headers(call, route, content_type, released)
        if route.signing_secrets:
            try:
                signature = self._signature(call, route, body)
            except Invalid as unusable:
                return outcomes.refused(403, unusable.message)
            headers = {name: value for name, value in headers.items() if canonical(name) not in signature} | signature
        timeout = parse_iso(spec.timeout)
        deadline = min(timeout, parse_iso(route.timeout)) if route.timeout else timeout
        try:
            answer = await self._caller.call(
                Request(
                    spec.method, door.url(spec, route, released), headers, body, deadline, route.ca, route.keep_answers
                )
            )
        except TimeoutError:
            if deadline == timeout:
                return outcomes.timed_out(timeout)
            return outcomes.unanswered(504, f"no answer within the {spell(deadline)} that route {route.id} allows")
        except CallFailed as failure:
            return outcomes.unanswered(failure.status, scrubbing.safe_detail(failure.describe(route.upstream), secrets))
        if route.keep_answers or not outcomes.is_success(answer.status):  # so its body will be stored
            secrets += credentials.literals(spec, route)
        outcome = outcomes.of_answer(answer, self._now(), secrets)
        return replace(outcome, answer=outcomes.kept(answer, secrets)) if route.keep_answers else outcome

    def _signature(self, call: Call, route: Route, body: bytes) -> dict[str, str]:
        stored = (call.configuration.secret_named(name, call.spec) for name in route.signing_secrets)
        opened = self._vault.opened({secret_key(it.name, it.tenant_id): it.sealed for it in stored if it})
        keys = [webhooks.check_secret(name, value) for name, value in opened.items()]
        return webhooks.headers(keys, call.turn_id, body, self._credentials_now())

    def _headers(
        self, call: Call, route: Route, default_type: str | None, released: Mapping[str, str]
    ) -> tuple[dict[str, str], list[str]]:
        """The call's headers, and every secret that it carries."""
        spec, configuration = call.spec, call.configuration
        secrets = list(released.values())
        written = {name: expand(value, released.get) for name, value in door.written_headers(spec, route).items()}
        traceparent = tracing.traceparent(call.turn_id, call.run_id, call.attempt)
        headers = door.with_defaults(written, spec.content_type or default_type, traceparent)
        if route.host:
            headers["Host"] = route.host
        roles = configuration.effective_roles(spec)
        headers |= door.identity_headers(route.identity, roles, spec.tenant_id)
        if route.identity == "jwt":
            signer = self._vault.signer(signing.signing(configuration.signing_keys, self._now()))
            secrets.append(signer.sign(spec, call.turn_id, call.run_id, roles, self._credentials_now()))
            headers["Authorization"] = f"Bearer {secrets[-1]}"
        headers |= door.job_headers(call.schedule_id, call.turn_id, call.run_id, call.attempt, rfc3339(call.due_at))
        return headers, secrets
