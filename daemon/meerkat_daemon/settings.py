"""The daemon's settings. A flag wins, then a variable, then the file. Durations are milliseconds."""

import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs

from meerkat_daemon.errors import CannotStart
from meerkatctl.client.files import read_toml
from meerkatctl.core import durations
from meerkatctl.core.durations import MINUTE, SECOND
from meerkatctl.core.errors import Invalid
from meerkatctl.core.model import Policy
from meerkatctl.core.text import check_choice, check_id, check_line, nearest, quoted, suggestion

POSTGRES_SCHEMES = ("postgresql://", "postgres://")
_DEFAULT = Policy()
_OF_THE_CLIENT = ("url", "token", "console_url", "console_token", "ca")


class Launcher(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A command that attaches as a session. With `roles`, a run must hold one of them."""

    command: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    roles: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Settings:
    data_dir: Path = field(default_factory=lambda: platformdirs.user_data_path("meerkatctl"))
    db: str | None = field(default=None, repr=False)
    host: str = "127.0.0.1"
    internal_port: int = 7070
    console_port: int = 9090
    tls_cert: Path | None = None
    tls_key: Path | None = None
    internal_tls_port: int = 7443
    console_tls_port: int = 9443
    tls_only: bool = False
    internal_url: str | None = None
    node: str = field(default_factory=socket.gethostname)
    root_token: str | None = field(default=None, repr=False)
    vault_key: str | None = field(default=None, repr=False)
    lease: int = _DEFAULT.lease
    node_lease: int = 30 * SECOND
    retry_waits: tuple[int, ...] = _DEFAULT.retry_waits
    min_every: int = _DEFAULT.min_every
    min_defer: int = _DEFAULT.min_defer
    drain: int = 10 * SECOND
    backstop: int = MINUTE
    max_concurrent: int = 1024
    firing: str = "shared"
    log_format: str = "text"
    launchers: Mapping[str, Launcher] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise CannotStart("tls_cert and tls_key go together; give both")
        if self.tls_only and not self.tls_cert:
            raise CannotStart("tls_only would close every port; give tls_cert and tls_key too")

    @cached_property
    def policy(self) -> Policy:
        return Policy(
            lease=self.lease, retry_waits=self.retry_waits, min_every=self.min_every, min_defer=self.min_defer
        )

    @property
    def sqlite_file(self) -> Path:
        return self.data_dir / "meerkat.db"

    @property
    def vault_key_file(self) -> Path:
        return self.data_dir / "vault.key"


def load_settings(file: Path | None, environment: Mapping[str, str], flags: Mapping[str, object]) -> Settings:
    written = read_toml(file) if file else {}
    values: dict[str, Any] = {"launchers": _launchers(written.pop("launcher", {}), file)}
    for key, value in written.items():
        if key not in _READERS:
            hint = suggestion(key, _READERS, "meerkatctl serve --help lists the settings")
            raise CannotStart(f"{file}: {quoted(key)} is not a setting; {hint}")
        text = ",".join(map(str, value)) if isinstance(value, list) and key == "retry_waits" else value
        values[key] = _read(key, text, f"{key} in {file}")
    for key in _READERS:
        if (flag := flags.get(key)) is not None:
            values[key] = _read(key, flag, f"{key} (--{key.replace('_', '-')})")
        elif variable := environment.get(f"MEERKAT_{key.upper()}"):
            values[key] = _read(key, variable, f"{key} (MEERKAT_{key.upper()})")
    return Settings(**values)


def misspelt_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Each variable that is nearly a setting's, and that setting's. Others with the prefix may be the client's."""
    keys = {name: name.removeprefix("MEERKAT_").lower() for name in environment if name.startswith("MEERKAT_")}
    strangers = {name: key for name, key in keys.items() if key not in (*_READERS, *_OF_THE_CLIENT)}
    return {name: f"MEERKAT_{near.upper()}" for name, key in strangers.items() if (near := nearest(key, _READERS))}


def _launchers(tables: object, file: Path | None) -> dict[str, Launcher]:
    try:
        return {check_id(name): each for name, each in msgspec.convert(tables, dict[str, Launcher]).items()}
    except (msgspec.ValidationError, Invalid) as error:
        raise CannotStart(
            f'launcher in {file}: {error}; write [launcher.NAME] with command = ["program", ...]'
        ) from None


def _read(key: str, value: object, source: str) -> Any:
    try:
        if isinstance(value, list | dict):
            raise Invalid("give one value, not a list or a table")
        return _READERS[key](str(value).strip())
    except Invalid as refusal:
        raise CannotStart(f"{source}: {refusal.message}") from None


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isascii() and text.isdigit() and len(text) < 10 and least <= int(text) <= most):
            raise Invalid(f"{quoted(text)} is not a whole number from {least} to {most}")
        return int(text)

    return read


def _duration(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if (length := 0 if text == "0" else durations.parse(text)) < least:
            raise Invalid(f"{quoted(text)} is too short; use at least {durations.spell(least)}")
        return length

    return read


def _path(text: str) -> Path:
    return Path(check_line(text, 4096, least=1)).expanduser()


def _flag(text: str) -> bool:
    return check_choice(text.lower(), ("true", "false", "1", "0", "yes", "no")) in ("true", "1", "yes")


def _database(text: str) -> str:
    if not text.startswith(POSTGRES_SCHEMES):  # not quoted: it may hold a password
        raise Invalid("it is not a postgresql:// URL; leave it out for SQLite, whose file is in data_dir")
    return text


def _url(text: str) -> str:
    if not check_line(text, 2000).startswith(("http://", "https://")):
        raise Invalid(f"{quoted(text)} is not an http or https URL")
    return text.removesuffix("/")


def _secret(text: str) -> str:
    if len(text) < 16 or not text.isprintable():
        raise Invalid("it must be one line of at least 16 characters; try: openssl rand -hex 32")
    return text


_port = _whole_number(0, 65535)
_READERS: dict[str, Callable[[str], Any]] = {
    "data_dir": _path,
    "db": _database,
    "host": lambda text: check_line(text, 253, least=1),
    "internal_port": _port,
    "console_port": _port,
    "tls_cert": _path,
    "tls_key": _path,
    "internal_tls_port": _port,
    "console_tls_port": _port,
    "tls_only": _flag,
    "internal_url": _url,
    "node": lambda text: check_line(text, 253, least=1),
    "root_token": _secret,
    "vault_key": _secret,
    "lease": _duration(100),
    "node_lease": _duration(100),
    "retry_waits": lambda text: tuple(_duration(0)(wait.strip()) for wait in text.split(",")),
    "min_every": _duration(1),
    "min_defer": _duration(0),
    "drain": _duration(0),
    "backstop": _duration(10),
    "max_concurrent": _whole_number(1, 100_000),
    "firing": lambda text: check_choice(text, ("shared", "single")),
    "log_format": lambda text: check_choice(text, ("text", "json")),
}
