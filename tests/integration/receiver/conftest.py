import pytest

from meerkatctl.receiver import Receiver, SqliteStore
from meerkatctl.testing import meerkat, meerkat_start  # noqa: F401


@pytest.fixture
def receiver(tmp_path):
    return Receiver(route="svc", store=SqliteStore(tmp_path / "turns.db"))
