import django
import pytest
from django.conf import settings

from meerkatctl.receiver import Receiver, SqliteStore
from meerkatctl.testing import meerkat, meerkat_start  # noqa: F401


@pytest.fixture
def receiver(tmp_path):
    return Receiver(route="svc", store=SqliteStore(tmp_path / "turns.db"))


@pytest.fixture(scope="session")
def django_settings(tmp_path_factory):
    """Django is configured once for a process."""
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": tmp_path_factory.mktemp("django") / "shop.db"}
    settings.configure(
        ALLOWED_HOSTS=["*"],
        SECRET_KEY="for the tests",
        DATABASES={"default": database},
        INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"],
        SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.auth.middleware.LoginRequiredMiddleware",
        ],
        LOGGING_CONFIG=None,
    )
    django.setup()
    return settings
