import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from meerkatctl.manifests.importing.crontab import read_crontab
from tests.support.importing import manifest_of

URL = "https://api.test/jobs"
FORM = {"body": "a=1", "contentType": "application/x-www-form-urlencoded"}


@pytest.mark.parametrize(
    ("command", "fields"),
    [
        (f"curl -X POST {URL}", {}),
        (f"root\t/usr/bin/curl -fsSXPOST '{URL}' >/dev/null 2>&1 # 100% safe", {}),
        (f"www-data cd /tmp && curl --request=post --url {URL} >> /var/log/a-$(date +\\%F).log || true", {}),
        (f"flock -n -w 5 /tmp/lock timeout -k 1 30 nice -n 5 curl -sd a=1 {URL} | logger -t job", FORM),
        (f"""flock /tmp/lock -c "sh -c 'curl -X PUT {URL} -m 5'" """, {"method": "PUT", "timeout": "5s"}),
        ('bash -lc "curl -XPOST $BASE/jobs?d=\\%20"', {"path": "/jobs?d=%20"}),
        (
            f"""curl --json '{{"a": 1.10}}' {URL}""",
            {"body": Raw(b'{"a": 1.10}'), "headers": {"Accept": "application/json"}},
        ),
        (f"curl -d a=1 --data-urlencode 'b=x y' {URL}", FORM | {"body": "a=1&b=x+y"}),
        (
            f"curl -H 'content-type: text/csv' -H 'X-Price: $5' -d a {URL}",
            {"body": "a", "contentType": "text/csv", "headers": {"X-Price": "$$5"}},
        ),
        (f"wget -qO- --post-data=a=1 {URL}", FORM),
        (f"wget -nv -O /dev/null --method DELETE {URL}", {"method": "DELETE"}),
        (f"wget --post-data '' {URL}", {}),
    ],
)
def test_a_curl_or_wget_line_becomes_a_schedule(command, fields):
    conversion = read_crontab(
        f'# jobs\nCRON_TZ = "Asia/Tokyo"\nBASE=https://api.test\n\n 5\t4 * *  sun {command}\r\n', None
    )
    base = {
        "name": "api.test/jobs",
        "routeId": "api-test",
        "path": "/jobs",
        "cron": "5 4 * * sun",
        "timezone": "Asia/Tokyo",
    }
    assert (conversion.schedules, conversion.remarks) == ([base | fields], [])
    assert 'upstream = "https://api.test"' in manifest_of(conversion)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"@daily curl {URL}", "GET"),
        (f"@daily curl -G -d a=1 {URL}", "GET"),
        (f"@daily wget -q {URL}", "GET"),
        (f"@reboot curl -XPOST {URL}", "@reboot"),
        (f"*/90 * * * * curl -XPOST {URL}", "use every"),
        ("@daily root /opt/backup.sh", "backup.sh"),
        (f"@daily ./backup.sh && curl -XPOST {URL}", "backup.sh"),
        (f"@daily ssh host curl -XPOST {URL}", "ssh"),
        (f"@daily curl -XPOST {URL}; curl -XPOST {URL}", "several"),
        (f"@daily curl -d @body.json {URL}", "from a file"),
        (f"@daily curl -F a=1 {URL}", "'-F'"),
        (f'@daily curl -d "d=$(date)" {URL}', "as it runs"),
        (f"@daily curl -XPOST {URL}?a=%20", "bare %"),
        ("@daily curl -XPOST $UNSET/jobs", "$UNSET"),
        (f"@daily curl -XPOST '{URL}", "not closed"),
        ("1 2 3", "neither"),
    ],
)
def test_what_is_left_out_is_listed_with_its_reason(line, reason):
    conversion = read_crontab(line, None)
    [remark] = conversion.remarks
    assert (conversion.schedules, conversion.routes) == ([], [])
    assert remark.startswith("line 1: left out") and reason in remark


@pytest.mark.parametrize(
    ("options", "is_carried"),
    [
        (f"-u bob:hunter2 {URL}", True),
        (f"-subob:hunter2 {URL}", True),
        ("https://bob:hunter2@api.test/jobs", True),
        *((f"-H '{name}: hunter2' {URL}", True) for name in ("Authorization", "X-Api-Key", "x_token", "Cookie")),
        (f"-b s=hunter2 {URL}", True),
        (f'-H "X-Who: $API_TOKEN" {URL}', True),
        (f"{URL}/$API_TOKEN", False),
        (f"'{URL}?a=1&api_key=hunter2'", False),
        (f"""-d '{{"password": "hunter2"}}' {URL}""", False),
        ("https://bob:hunter2/x@api.test/jobs", False),
        (f"--proxy-user=bob:hunter2 {URL}", False),
    ],
)
def test_a_credential_is_never_printed(options, is_carried):
    conversion = read_crontab(f"API_TOKEN=hunter2\n@daily curl -XPOST {options}", None)
    text = manifest_of(conversion)
    assert "hunter2" not in text + repr(conversion.remarks)
    assert ("${api-test-" in text, "secret set" in conversion.remarks[0]) == (is_carried, is_carried)


def test_twins_get_their_own_names_and_logins_their_own_routes():
    conversion = read_crontab("\n".join(f"@daily curl -XPOST {login} {URL}" for login in ("", "", "-u a:b")), None)
    named = [(entry["name"], entry["routeId"]) for entry in conversion.schedules]
    assert named == [
        ("api.test/jobs", "api-test"),
        ("api.test/jobs #2", "api-test"),
        ("api.test/jobs #3", "api-test-2"),
    ]


@given(st.lists(st.sampled_from(["curl", "wget", "sh -c", "-XPOST", "-H", "-d", "-u", URL, "a:b", *"'\"\\$|>&;#-@ "])))
def test_every_entry_is_carried_over_or_listed(words):
    conversion = read_crontab("@daily x " + " ".join(words), None)
    assert len(conversion.schedules) + conversion.left_out == 1 and manifest_of(conversion)
