"""The daemon's settings. A flag wins, then a variable, then the file."""

import re
import socket
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import msgspec
import platformdirs

from meerkat_daemon.delivery.local.launchers import Launcher
from meerkat_daemon.errors import CannotStart
from meerkat_daemon.vault.vault import KeySource
from meerkatctl.core.errors import Invalid
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.values import durations
from meerkatctl.core.values.durations import MINUTE, SECOND
from meerkatctl.core.values.text import check_choice, check_id, check_line, nearest, quoted, suggestion, whole_number
from meerkatctl.system.files import read_toml

# Takes a setting's value, or the text that stands for it, and returns the value once it is checked.
Reader = Callable[[Any], Any]

POSTGRES_SCHEMES = ("postgresql://", "postgres://")
_DEFAULT = Policy()
_SHORTEST_SECRET = 16
_OF_THE_CLIENT = ("url", "token", "console_url", "console_token", "ca")
_SERVICE_LINK = "tcp://"  # Kubernetes sets NAME_PORT to such an address for every Service, meerkat-console too


def _whole_number(least: int, most: int) -> Reader:
    return lambda value: whole_number(str(value), least, most)


def _duration(least: int) -> Reader:
    def read(value: object) -> int:
        text = f"{value:.0f}ms" if isinstance(value, int | float) else str(value).strip()
        if (length := 0 if text == "0" else durations.parse(text)) < least:
            raise Invalid(f"{quoted(text)} is too short; use at least {durations.spell(least)}")
        return length

    return read


def _waits(value: object) -> tuple[int, ...]:
    waits = value if isinstance(value, list | tuple) and value else str(value).split(",")
    return tuple(map(_duration(0), waits))


def _choice(*choices: str) -> Reader:
    return lambda value: check_choice(str(value).lower(), choices)


def _name(value: object) -> str:
    return check_line(str(value), 253, least=1)


def _path(value: object) -> Path:
    return Path(check_line(str(value), 4096, least=1)).expanduser()


def _switch(value: object) -> bool:
    return check_choice(str(value).lower(), ("true", "false", "1", "0", "yes", "no")) in ("true", "1", "yes")


def _database(value: object) -> str:
    if not str(value).startswith(POSTGRES_SCHEMES):  # not quoted: it may hold a password
        raise Invalid("it is not a postgresql:// URL; leave it out for SQLite, whose file is in data_dir")
    return str(value)


def _schema(value: object) -> str:
    if not re.fullmatch(r"[a-z_][a-z0-9_]{0,49}", text := str(value)):
        raise Invalid(f"{quoted(text)} is not a schema's name; use up to 50 lower-case letters, digits and _")
    return text


def _url(value: object) -> str:
    if not check_line(text := str(value), 2000).startswith(("http://", "https://")):
        raise Invalid(f"{quoted(text)} is not an http or https URL")
    return text.removesuffix("/")


def _secret(value: object) -> str:
    if len(text := str(value)) < _SHORTEST_SECRET or not text.isprintable():
        raise Invalid("it must be one line of at least 16 characters; try: openssl rand -hex 32")
    return text


def _vault_keys(value: object) -> str:
    """Checks one key or a list of them, and returns them as text with commas between."""
    return ",".join(map(_secret, value)) if isinstance(value, list | tuple) and value else _secret(value or "")


Port = Annotated[int, _whole_number(0, 65535)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A daemon's settings, under the names of its file. A duration is milliseconds, or text such as `5m`.

    A value that `serve` would refuse raises a `Refusal` here too.
    """

    data_dir: Annotated[Path, _path] = field(default_factory=lambda: platformdirs.user_data_path("meerkatctl"))
    db: Annotated[str | None, _database] = field(default=None, repr=False)
    db_schema: Annotated[str | None, _schema] = None
    host: Annotated[str, _name] = "127.0.0.1"
    internal_port: Port = 7070
    console_port: Port = 9090
    tls_cert: Annotated[Path | None, _path] = None
    tls_key: Annotated[Path | None, _path] = None
    internal_tls_port: Port = 7443
    console_tls_port: Port = 9443
    tls_only: Annotated[bool, _switch] = False
    internal_url: Annotated[str | None, _url] = None
    node: Annotated[str, _name] = field(default_factory=socket.gethostname)
    root_token: Annotated[str | None, _secret] = field(default=None, repr=False)
    vault_key: Annotated[str | None, _vault_keys] = field(default=None, repr=False)
    lease: Annotated[int, _duration(100)] = _DEFAULT.lease
    node_lease: Annotated[int, _duration(100)] = 30 * SECOND
    retry_waits: Annotated[tuple[int, ...], _waits] = _DEFAULT.retry_waits
    min_every: Annotated[int, _duration(1)] = _DEFAULT.min_every
    min_defer: Annotated[int, _duration(0)] = _DEFAULT.min_defer
    drain: Annotated[int, _duration(0)] = 10 * SECOND
    backstop: Annotated[int, _duration(10)] = MINUTE
    max_concurrent: Annotated[int, _whole_number(1, 100_000)] = 1024
    max_connections: Annotated[int, _whole_number(1, 1_000_000)] = 4096
    firing: Annotated[str, _choice("shared", "single", "off")] = "shared"
    log_format: Annotated[str, _choice("text", "json")] = "text"
    launchers: Mapping[str, Launcher] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key in _READERS:
            value = getattr(self, key)
            is_left_out = value in (None, "") and getattr(Settings, key, "") is None
            object.__setattr__(self, key, None if is_left_out else _read(key, value, key))
        object.__setattr__(
            self, "launchers", _launchers(msgspec.to_builtins(dict(self.launchers), enc_hook=str), "launchers")
        )
        if bool(self.tls_cert) != bool(self.tls_key):
            raise CannotStart("tls_cert and tls_key go together; give both")
        if self.tls_only and not self.tls_cert:
            raise CannotStart("tls_only would close every port; give tls_cert and tls_key too")

    @cached_property
    def policy(self) -> Policy:
        """The settings that the rules read."""
        return Policy(
            lease=self.lease, retry_waits=self.retry_waits, min_every=self.min_every, min_defer=self.min_defer
        )

    @property
    def sqlite_file(self) -> Path:
        """Where the database is, unless `db` names another."""
        return self.data_dir / "meerkat.db"

    @property
    def vault_key_file(self) -> Path:
        """Where the vault's key is, unless `vault_key` gives it."""
        return self.data_dir / "vault.key"

    def vault_keys(self) -> KeySource:
        """The vault's keys: those that `vault_key` lists, newest first, or else those in the file."""
        return KeySource(_listed_keys(self.vault_key.strip()) if self.vault_key else [], self.vault_key_file)


def _listed_keys(text: str) -> list[str]:
    """Splits a list of keys at its commas. A key may itself hold commas, so each tail of the list counts as one too."""
    parts = text.split(",")
    ends = [",".join(parts[place:]) for place in range(len(parts))]
    return list(dict.fromkeys(key.strip() for key in parts + ends if len(key.strip()) >= _SHORTEST_SECRET)) or [text]


_READERS: dict[str, Reader] = {
    key: hint.__metadata__[0]
    for key, hint in get_type_hints(Settings, include_extras=True).items()
    if hasattr(hint, "__metadata__")
}


def load_settings(file: Path | None, environment: Mapping[str, str], flags: Mapping[str, object]) -> Settings:
    written = read_toml(file) if file else {}
    values: dict[str, Any] = {"launchers": _launchers(written.pop("launcher", {}), f"launcher in {file}")}
    for key, value in written.items():
        if key not in _READERS:
            hint = suggestion(key, _READERS, "meerkatctl serve --help lists the settings")
            raise CannotStart(f"{file}: {quoted(key)} is not a setting; {hint}")
        if isinstance(value, dict) or (isinstance(value, list) and key not in ("retry_waits", "vault_key")):
            raise CannotStart(f"{key} in {file}: give one value, not a list or a table")
        # As text, so that a bare number is not taken for milliseconds.
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        values[key] = _read(key, text.strip(), f"{key} in {file}")
    for key in _READERS:
        variable = environment.get(f"MEERKAT_{key.upper()}", "")
        if (flag := flags.get(key)) is not None:
            values[key] = _read(key, str(flag).strip(), f"{key} (--{key.replace('_', '-')})")
        elif variable and not variable.startswith(_SERVICE_LINK):
            values[key] = _read(key, variable.strip(), f"{key} (MEERKAT_{key.upper()})")
    return Settings(**values)


def ignored_variables(environment: Mapping[str, str]) -> Iterator[str]:
    """A warning for each variable that looks like a setting and is none. Others with the prefix may be the client's."""
    links = [name.partition("_PORT")[0] for name, value in environment.items() if value.startswith(_SERVICE_LINK)]
    from_kubernetes = tuple(f"{service}_{kind}" for service in links for kind in ("PORT", "SERVICE_"))
    for name in (name for name in environment if name.startswith("MEERKAT_")):
        key = name.removeprefix("MEERKAT_").lower()
        if name.startswith(from_kubernetes):
            if key in _READERS:
                yield f"{name} is a Kubernetes service link, not a setting, and is ignored"
        elif key not in (*_READERS, *_OF_THE_CLIENT) and (near := nearest(key, _READERS)):
            yield f"{name} is not a setting and is ignored; did you mean MEERKAT_{near.upper()}?"


def _launchers(tables: object, source: str) -> dict[str, Launcher]:
    try:
        return {check_id(name): each for name, each in msgspec.convert(tables, dict[str, Launcher]).items()}
    except (msgspec.ValidationError, Invalid) as error:
        raise CannotStart(f'{source}: {error}; write [launcher.NAME] with command = ["program", ...]') from None


def _read(key: str, value: object, source: str) -> Any:
    try:
        return _READERS[key](value)
    except Invalid as refusal:
        raise CannotStart(f"{source}: {refusal.message}") from None
