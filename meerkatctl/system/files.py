"""Reading the files that people write, and writing those that hold secrets."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import look_alike


def read_text(path: Path) -> str:
    """Reads a UTF-8 file, or standard input for `-`."""
    try:
        return (sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError as error:
        raise Invalid(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    import tomli  # a client that is given variables reads no file

    try:
        return tomli.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        there = error.doc[error.pos :][:1] if isinstance(error, tomli.TOMLDecodeError) else ""
        raise Invalid(f"{path} is not valid TOML: {error}; {look_alike(there) or 'correct it there'}") from None


def write_private(path: Path, text: str) -> None:
    """Writes a file with mode 0600, whole or not at all. It is on disk when this returns."""
    try:
        path = path.resolve()  # a dotfiles link stays a link
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(path)
        if os.name == "posix":  # Windows cannot open a folder
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    except OSError as error:
        raise Invalid(f"cannot write {path}: {error.strerror}; make its folder writable") from None
