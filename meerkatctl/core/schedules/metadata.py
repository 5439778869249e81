"""The pairs under which a schedule is filed."""

from collections.abc import Mapping

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.values.text import check_count, check_line, check_word, quoted

MAX_PAIRS = 20


def check_metadata_key(key: str) -> str:
    return check_word(key, "a metadata key", 40)


def check_metadata(metadata: dict[str, str]) -> dict[str, str]:
    check_count(len(metadata), MAX_PAIRS)
    for key, value in metadata.items():
        check_metadata_key(key)
        try:
            check_line(value, 200)
        except Invalid as refusal:
            raise Invalid(f"the value of {quoted(key)}: {refusal.message}") from None
    return metadata


def stamped(metadata: dict[str, str], pairs: Mapping[str, str], source: str) -> dict[str, str]:
    """With the pairs of a scope or of an upsert's key, which it must not contradict."""
    with about("metadata"):
        for key, value in pairs.items():
            if metadata.get(key, value) != value:
                raise Invalid(f"{key} is {quoted(metadata[key])}, but the {source} says {quoted(value)}; leave it out")
        return check_metadata({**metadata, **pairs})
