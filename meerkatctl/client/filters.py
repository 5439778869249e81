"""Which schedules or runs a request is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from meerkatctl.client.operations import Parameters
from meerkatctl.core.errors import Invalid
from meerkatctl.core.schedules.filters import META
from meerkatctl.core.values.loose import as_text
from meerkatctl.core.values.text import quoted

Metadata = Mapping[str, str] | Sequence[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Selects the schedules or runs that match every field. A metadata value that starts with `~` is an RE2 search.

    `state` may hold several, with commas. `q` is part of a name or the start of an id. `paused_by` is a token's name.
    """

    meta: Metadata = field(default_factory=dict)
    route: str | None = None
    tenant: str | None = None
    state: str | None = None
    name: str | None = None
    q: str | None = None
    paused_by: str | None = None

    @classmethod
    def exactly(cls, meta: Mapping[str, str | int]) -> "Filters":
        """Matches this metadata exactly, as for outside values. One that would be read as a search is refused."""
        pairs = as_text(dict(meta))
        for key, value in pairs.items():
            if not isinstance(value, str) or value.startswith("~"):
                raise Invalid(f"the value of {quoted(key)} must be text that does not begin with ~, or a whole number")
        return cls(meta=pairs)

    def parameters(self) -> Parameters:
        """The filters as the API's query parameters."""
        pairs = self.meta.items() if isinstance(self.meta, Mapping) else self.meta
        named = {"route": self.route, "tenant": self.tenant, "state": self.state, "name": self.name, "q": self.q}
        plain = [(name, value) for name, value in (named | {"pausedBy": self.paused_by}).items() if value is not None]
        return [*((META + key, value) for key, value in pairs), *plain]


NO_FILTERS = Filters()
