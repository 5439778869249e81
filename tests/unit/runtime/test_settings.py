from pathlib import Path

import pytest

from meerkat_daemon import Launcher, Settings
from meerkat_daemon.runtime.settings import ignored_variables, load_settings
from meerkatctl.core.errors import Refusal


@pytest.fixture
def load(tmp_path):
    def load(text=b"", environment=(), **flags):
        (file := tmp_path / "meerkat.toml").write_bytes(text)
        return load_settings(file, dict(environment), flags)

    return load


def test_the_flag_wins_then_the_variable(load):
    text = b'node = "file"\nhost = "file"\nfiring = "single"'
    settings = load(text, {"MEERKAT_NODE": "variable", "MEERKAT_HOST": "variable"}, node="flag")
    assert (settings.node, settings.host, settings.firing, settings.lease) == ("flag", "variable", "single", 300_000)


@pytest.mark.parametrize("waits", [b'"500ms, 1h30m"', b'["PT0.5S", "PT90M"]'])
def test_a_file_saved_on_windows_is_read(load, waits):
    settings = load(b"\xef\xbb\xbfretry_waits = %s\r\ninternal_port = 1\r\n" % waits)
    assert (settings.retry_waits, settings.internal_port) == ((500, 5_400_000), 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'leese = "1m"', "did you mean 'lease'"),
        (b"lease = 30", "lease in .* with units"),
        (b"internal_port = 70000", "internal_port .* 65535"),
        (b'firing = "both"', "shared, single or off"),
        (b'root_token = "short"', "at least 16"),
        (b'db = "mysql://u:hunter2@x"', "^(?!.*hunter2).*not a postgresql"),
        (b'tls_cert = "x"', "go together"),
        (b"tls_only = true", "close every port"),
        (b"node = [1]", "one value"),
        (b"node = ", "not valid TOML"),
        ('lease = "1m"\r\nnode =\xa0"a"'.encode(), "line 2.* no-break space"),
        ("node = “a”".encode(), "quotation mark"),
        ('node = "a"'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_setting_names_its_cause(load, text, cause):
    with pytest.raises(Refusal, match=cause):
        load(text)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"firing": "both"}, "firing: .* shared, single or off"),
        ({"max_concurrent": 0}, "max_concurrent: .* from 1"),
        ({"lease": 5}, "lease: .* too short"),
        ({"retry_waits": ()}, "retry_waits: "),
        ({"root_token": "short"}, "at least 16"),
        ({"db_schema": 'a"b'}, "db_schema: "),
        ({"launchers": {"etl": Launcher(())}}, "launchers: "),
    ],
)
def test_settings_built_in_python_meet_the_same_checks(given, cause):
    with pytest.raises(Refusal, match=cause):
        Settings(**given)


def test_settings_built_in_python_take_what_a_file_would():
    settings = Settings(data_dir="data", lease="1m", retry_waits=[1, "2s"], db="")
    assert (settings.data_dir, settings.lease, settings.retry_waits, settings.db) == (
        Path("data"),
        60_000,
        (1, 2000),
        None,
    )


def test_what_kubernetes_sets_for_a_service_is_not_a_setting(load):
    links = {
        "MEERKAT_CONSOLE_PORT": "tcp://10.0.0.1:9090",
        "MEERKAT_CONSOLE_PORT_9090_TCP_PORT": "9090",
        "MEERKAT_CONSOLE_SERVICE_PORT": "9090",
    }
    assert load(b"console_port = 1", links).console_port == 1
    assert [warning.split()[0] for warning in ignored_variables(links | {"MEERKAT_LEESE": "1m"})] == [
        "MEERKAT_CONSOLE_PORT",
        "MEERKAT_LEESE",
    ]


def test_a_choice_is_read_in_any_case(load):
    settings = load(b'log_format = "JSON"', {"MEERKAT_FIRING": "Single"})
    assert (settings.log_format, settings.firing) == ("json", "single")
