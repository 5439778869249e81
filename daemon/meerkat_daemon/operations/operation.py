"""What every use case is given, and how one is declared.

A use case is a plain function of an `Operation`. A decorator such as `@writes` or `@reads` turns it into a
coroutine of an `Actor`, which runs it in a transaction.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from meerkat_daemon.db import audit, config
from meerkat_daemon.db.connection import Work
from meerkat_daemon.db.store import Store
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.operations.grouping import Grouping
from meerkat_daemon.vault.vault import Vault
from meerkatctl.core import bounds
from meerkatctl.core.access.reach import EVERYTHING, Reach
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import Receipt
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import Refusal
from meerkatctl.core.lifecycle import DAEMON
from meerkatctl.core.lifecycle.change_sets import ChangeSet
from meerkatctl.core.routing.admission import Load
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.targets.destinations import holder_of
from meerkatctl.core.targets.placement import Observer

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")


class LocalNode(Protocol):
    id: str
    offers: list[str]
    fires: bool

    @property
    def trouble(self) -> str | None: ...

    @property
    def notice(self) -> str | None: ...

    def observer(self, now: int) -> Observer: ...


class AlertChannels(Protocol):
    async def is_usable(self, url: str) -> bool: ...

    async def warnings(self, url: str) -> list[str]: ...

    async def send(
        self,
        alert: Alert,
        configuration: Configuration,
        incident: Incident,
        made_at: int,
        attempt: int,
        reached: set[str],
    ) -> Receipt: ...


@dataclass
class Resources:
    """The parts of the daemon that use cases need."""

    store: Store
    now: Callable[[], int]
    policy: Policy
    vault: Vault
    channels: AlertChannels
    node: LocalNode
    load: Callable[[], Load]
    token_carried_by: Callable[[str, int], str | None]  # the access token of this node's call, by run and attempt
    internal_url: str
    applying: asyncio.Lock = field(default_factory=asyncio.Lock)
    groupings: dict[object, Grouping[Any, Any]] = field(default_factory=dict)  # by use case


@dataclass(frozen=True)
class Actor:
    """Whoever acts: the bearer of a token, or the daemon itself. The audit trail calls it by its token's name."""

    resources: Resources
    token: Token
    session: str | None = None  # a launched process's token is for this one alone

    @classmethod
    def daemon(cls, resources: Resources) -> "Actor":
        return cls(resources, Token(id="tok_daemon", name=DAEMON, perimeter="root", created_at=0))

    def speaks_for(self, session_id: str) -> bool:
        return session_id == self.session if self.session else holder_of(session_id) == self.token.identity


class Operation:
    def __init__(self, actor: Actor, tx: Transaction, configuration: Callable[[], Configuration] | None = None) -> None:
        self.actor, self.tx, self.resources = actor, tx, actor.resources
        self._configuration = configuration or partial(config.current, tx)

    @property
    def now(self) -> int:
        return self.resources.now()

    @cached_property
    def configuration(self) -> Configuration:
        return self._configuration()

    @cached_property
    def reach(self) -> Reach:
        token = self.actor.token
        return Reach.of(token, self.configuration.roles) if token.is_bounded else EVERYTHING

    @cached_property
    def visible(self) -> Configuration:
        """The part of the configuration that the token reaches."""
        return bounds.seen_by(self.reach, self.configuration)

    @cached_property
    def author(self) -> audit.Author:
        return audit.Author(self.actor.token.name, self.actor.token.id)

    def change_set(self) -> ChangeSet:
        check, now = partial(self.configuration.check_writable, reach=self.reach), self.now
        return ChangeSet(self.actor.token.name, now, check, self.configuration.kept_since(now))

    def policy_of(self, schedule: Schedule) -> Policy:
        return self.configuration.policy_of(schedule.spec, self.resources.policy)

    def audit(self, action: str, *targets: tuple[str, str], changes: audit.Changes | None = None) -> None:
        """Writes an audit entry for each pair of a target and its detail."""
        audit.record(self.tx, self.author, action, targets, self.now, changes)


UseCase = Callable[Concatenate[Operation, P], T]
Service = Callable[Concatenate[Actor, P], Coroutine[Any, Any, T]]


def writes(use_case: UseCase[P, T]) -> Service[P, T]:
    return _in_a_transaction(Store.write, use_case)


def reads(use_case: UseCase[P, T]) -> Service[P, T]:
    return _in_a_transaction(Store.read, use_case)


def scans(use_case: UseCase[P, T]) -> Service[P, T]:
    """Declares a read that may be long."""
    return _in_a_transaction(Store.scan, use_case)


def finds(use_case: UseCase[P, T]) -> Service[P, T]:
    """Declares a read that may be long, and that an action or an alert waits for."""
    return _in_a_transaction(Store.find, use_case)


def writes_together(
    use_case: Callable[[Sequence[tuple[Operation, R]]], Sequence[T | Refusal]],
) -> Callable[[Actor, R], Awaitable[T]]:
    """Declares a write whose concurrent requests share a commit. The use case takes a list, and answers each."""

    def run(requests: Sequence[tuple[Actor, R]], tx: Transaction) -> Sequence[T | Refusal]:
        _, confirm = config.check_later(tx)  # so that it can share a round trip with the use case's first statement
        configuration = cache(confirm)
        operations = {actor.token.id: Operation(actor, tx, configuration) for actor, _ in requests}
        return use_case([(operations[actor.token.id], request) for actor, request in requests])

    def service(actor: Actor, request: R) -> Awaitable[T]:
        groupings, store = actor.resources.groupings, actor.resources.store
        if use_case not in groupings:
            groupings[use_case] = Grouping(lambda requests: store.write(partial(run, requests)))
        return groupings[use_case].submit((actor, request))

    return service


def answer_or_refusal(answer: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | Refusal:
    try:
        return answer(*args, **kwargs)
    except Refusal as refusal:
        return refusal


def _in_a_transaction(run: Callable[[Store, Work[T]], Awaitable[T]], use_case: UseCase[P, T]) -> Service[P, T]:
    @wraps(use_case)
    async def service(actor: Actor, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await run(actor.resources.store, lambda tx: use_case(Operation(actor, tx), *args, **kwargs))

    return service
