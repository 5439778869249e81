import pytest

from tests.support.authorisation import Authorisation


@pytest.fixture
def authorisation(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with Authorisation() as server:
        yield server
