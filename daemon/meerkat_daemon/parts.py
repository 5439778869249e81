"""Divides bulk work."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

BATCH = 200  # schedules to a transaction, so that claims go on in between


def in_parts(items: Sequence[T], size: int = BATCH) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
