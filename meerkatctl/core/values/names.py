"""Names of roles and of configuration, and lists of them."""

from collections.abc import Callable
from typing import TypeVar

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.values.text import check_count, check_id, check_word, quoted

T = TypeVar("T")

MAX_ENTRIES = 200  # in a list of configuration


def check_role(name: str) -> str:
    return check_word(name, "a role name")


def check_roles(names: list[str], limit: int = MAX_ENTRIES) -> list[str]:
    check_count(len(names), limit)
    return [check_role(name) for name in dict.fromkeys(names)]


def each(check: Callable[[T], T]) -> Callable[[list[T]], list[T]]:
    def check_all(items: list[T]) -> list[T]:
        check_count(len(items), MAX_ENTRIES)
        return [check(item) for item in items]

    return check_all


def own_id(from_path: str, from_body: str, field: str = "id", check: Callable[[str], str] = check_id) -> str:
    with about(field):
        if from_body not in ("", from_path):
            raise Invalid(f"the body says {quoted(from_body)} but the path {quoted(from_path)}; leave it out")
        return check(from_path)
