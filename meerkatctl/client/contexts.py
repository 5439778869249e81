"""Where a client connects: the variables if any is set, and otherwise a saved context. The two are never mixed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec

from meerkatctl.core.errors import Invalid, NotFound, Unreachable
from meerkatctl.core.values.text import quoted, suggestion
from meerkatctl.system.files import read_toml, write_private

LOCAL = "local"
FROM_VARIABLES = "environment"
_PAIRS = (("MEERKAT_URL", "MEERKAT_TOKEN"), ("MEERKAT_CONSOLE_URL", "MEERKAT_CONSOLE_TOKEN"))


class Context(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """An installation's two planes. Either pair alone is enough for what its plane offers."""

    url: str | None = None
    token: str | None = None
    console_url: str | None = None
    console_token: str | None = None
    ca: str | None = None  # the path of a private authority's certificate
    timezone: str | None = None
    colour: str | None = None

    def __repr__(self) -> str:
        return f"Context(url={self.url!r}, console_url={self.console_url!r})"


class Contexts(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    current: str | None = None
    contexts: dict[str, Context] = {}

    @staticmethod
    def path() -> Path:
        if folder := os.environ.get("XDG_CONFIG_HOME"):
            return Path(folder, "meerkatctl", "config.toml")
        import platformdirs

        return platformdirs.user_config_path("meerkatctl") / "config.toml"

    @classmethod
    def load(cls) -> "Contexts":
        path = cls.path()
        try:
            return msgspec.convert(read_toml(path), cls) if path.exists() else cls()
        except msgspec.ValidationError as error:
            raise Invalid(f"{path}: {error}; correct it there") from None

    @classmethod
    @contextmanager
    def editing(cls) -> Iterator["Contexts"]:
        import tomli_w

        yield (contexts := cls.load())
        write_private(cls.path(), tomli_w.dumps(msgspec.to_builtins(contexts)))

    def named(self, name: str) -> Context:
        if name not in self.contexts:
            hint = suggestion(name, self.contexts, "see meerkatctl context list")
            raise NotFound(f"there is no context {quoted(name)}; {hint}")
        return self.contexts[name]

    def add(self, name: str, context: Context) -> None:
        self.contexts[name] = context
        self.current = self.current or name

    def add_keeping_old(self, name: str, context: Context) -> str | None:
        """Adds a context. One of the same name is renamed, as its tokens exist nowhere else; returns its new name."""
        kept_as = None
        if name in self.contexts:
            kept_as = next(spare for number in count(2) if (spare := f"{name}-{number}") not in self.contexts)
            self.contexts[kept_as] = self.contexts[name]
        self.add(name, context)
        return kept_as


def resolve(name: Context | str | None) -> tuple[str, Context]:
    """Finds the context to use, and its name. One that is given or named wins over the variables."""
    if isinstance(name, Context):
        return "", name
    if name is None and (context := _from_variables()):
        return FROM_VARIABLES, context
    contexts = Contexts.load()
    name = name or contexts.current
    if name is None:
        raise Unreachable(
            "no daemon is known; start one with meerkatctl serve, set MEERKAT_URL and MEERKAT_TOKEN, "
            "or see meerkatctl context --help"
        )
    return name, contexts.named(name)


def _from_variables() -> Context | None:
    values = {name: os.environ.get(name, "").strip() or None for pair in _PAIRS for name in pair}
    if not any(all(values[name] for name in pair) for pair in _PAIRS):
        for pair in _PAIRS:
            for given, missing in (pair, pair[::-1]):
                if values[given]:
                    raise Invalid(f"{given} is set but {missing} is not; set both, or neither to use a context")
        return None
    url, token, console_url, console_token = values.values()
    ca = os.environ.get("MEERKAT_CA") or None
    return Context(url=url, token=token, console_url=console_url, console_token=console_token, ca=ca)
