"""The pytest fixtures."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import pytest

from meerkatctl.testing.daemon import Meerkat


@pytest.fixture
def meerkat_start() -> datetime:
    """When the `meerkat` fixture's clock starts: now. Define a fixture of this name to start on a fixed day."""
    return datetime.now(UTC).replace(microsecond=0)


@pytest.fixture
def meerkat(meerkat_start: datetime, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Meerkat]:
    """A running `Meerkat`, with the variables set by which `Client()` and a `Receiver` find it."""
    with Meerkat(tmp_path / "meerkat", start=meerkat_start) as running:
        for name in ("url", "token", "console_url", "console_token"):
            monkeypatch.setenv(f"MEERKAT_{name.upper()}", getattr(running.client.context, name))
        yield running
