"""Where a run goes, as one of a few kinds, and the key that stands for it.

The key, such as `orders` or `mob:ops/flow:triage`, is what is stored, claimed by, limited and shown.
"""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct


class ToRoute(Struct, frozen=True):
    id: str


class ToIdentity(Struct, frozen=True):
    name: str


class ToSession(Struct, frozen=True):
    id: str
    resumable: bool


class ToMember(Struct, frozen=True):
    mob: str
    name: str


class ToFlow(Struct, frozen=True):
    mob: str
    flow: str


class ToHelper(Struct, frozen=True):
    mob: str
    launcher: str


class ToLauncher(Struct, frozen=True):
    launcher: str


class ToRunnable(Struct, frozen=True):
    name: str


Destination = ToRoute | ToIdentity | ToSession | ToMember | ToFlow | ToHelper | ToLauncher | ToRunnable


def key_of(target: Mapping[str, str]) -> str:
    """Makes the key from a target's fields. A session's begins with its identity, which bounds who may name it."""
    if session := target.get("session"):
        return f"identity:{holder_of(session)}/{'resumable' if 'resumable' in target else 'session'}:{session}"
    return "/".join(f"{kind}:{name}" for kind, name in target.items())


@lru_cache(maxsize=16_384)
def parse(key: str) -> Destination:
    """Reads a key. One that fits no target is taken for a route's id, whether or not that route exists."""
    match key.replace("/", ":").split(":"):
        case ["identity", name]:
            return ToIdentity(name)
        case ["identity", _, "session" | "resumable" as kind, session]:
            return ToSession(session, resumable=kind == "resumable")
        case ["mob", mob, "member", name]:
            return ToMember(mob, name)
        case ["mob", mob, "flow", flow]:
            return ToFlow(mob, flow)
        case ["mob", mob, "helper", launcher]:
            return ToHelper(mob, launcher)
        case ["launcher", launcher]:
            return ToLauncher(launcher)
        case ["runnable", name]:
            return ToRunnable(name)
    return ToRoute(key)


def is_route(key: str) -> bool:
    """Whether a key, or a label such as `mob:ops`, names a route. No route's id has a colon."""
    return ":" not in key


def is_mob(label: str) -> bool:
    """Whether a label names a whole mob, and so stands for every key that begins with it and a slash."""
    return label.startswith("mob:") and "/" not in label


def identity_of(to: Destination) -> str | None:
    match to:
        case ToIdentity(name) | ToMember(_, name):
            return name
        case ToSession(session):
            return holder_of(session)
    return None


def mob_of(to: Destination) -> str | None:
    return to.mob if isinstance(to, ToMember | ToFlow | ToHelper) else None


def offer_needed(to: Destination) -> str | None:
    """The launcher or runnable that a node must have to deliver here, as `launcher:NAME`. None if any node can."""
    match to:
        case ToLauncher(launcher) | ToHelper(_, launcher):
            return launcher_offer(launcher)
        case ToRunnable(name):
            return runnable_offer(name)
    return None


def launcher_offer(name: str) -> str:
    return f"launcher:{name}"


def runnable_offer(name: str) -> str:
    return f"runnable:{name}"


def route_label(key: str) -> str:
    """A route's id, or what counts as one in metrics and in a token's bounds, such as `mob:ops`."""
    return key.partition("/")[0]


def bounds_needed(key: str) -> list[str]:
    """What a bounded token must list to use a destination. A helper starts a launcher, so it needs that too."""
    to = parse(key)
    return [route_label(key), launcher_offer(to.launcher)] if isinstance(to, ToHelper) else [route_label(key)]


def holder_of(session_id: str) -> str:
    """Whose session this is: an identity's name, or `launcher:NAME`. The session's id ends in it."""
    return session_id.split("_", 2)[-1]
