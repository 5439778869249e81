"""Which of the JWT keys signs, and which are published, through a rotation."""

from collections.abc import Sequence
from itertools import zip_longest

from msgspec import Struct

from meerkatctl.core.values.durations import HOUR, MINUTE

TOKEN_LIFETIME = 5 * MINUTE
CLOCK_LEEWAY = MINUTE  # verifiers' clocks may be behind
CACHE_TIME = HOUR  # how long a new key is published before it signs, so that verifiers learn of it


class SigningKey(Struct, frozen=True):
    sealed: str
    signs_from: int = 0


def signing(keys: Sequence[SigningKey], now: int) -> SigningKey:
    """Returns the key that signs now. Every function here takes the keys oldest first."""
    for key in reversed(keys):
        if key.signs_from <= now:
            return key
    return keys[0]


def published_until(successor: SigningKey) -> int:
    """When the key before `successor` can be withdrawn, because the last JWT that it signed has expired."""
    return successor.signs_from + TOKEN_LIFETIME + CLOCK_LEEWAY


def published(keys: Sequence[SigningKey], now: int) -> list[SigningKey]:
    pairs = zip_longest(keys, keys[1:])
    return [key for key, successor in pairs if successor is None or now < published_until(successor)]


def rotated(keys: Sequence[SigningKey], sealed: str, now: int, *, at_once: bool) -> list[SigningKey]:
    """Returns the keys after a rotation. The new key replaces any that was still waiting to sign."""
    kept = [key for key in published(keys, now) if key.signs_from <= now or key == signing(keys, now)]
    return [*kept, SigningKey(sealed, now if at_once else now + CACHE_TIME)]
