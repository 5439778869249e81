import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from meerkatctl.core.errors import Invalid, Refusal
from meerkatctl.manifests.importing.crontab import read_crontab
from meerkatctl.manifests.reading import read_manifests
from tests.support.importing import manifest_of

URL = "https://api.test/jobs"
RETRIED = {"attempts": 4, "backoff": "1s", "maxBackoff": "10m", "on": ["500"]}


def test_an_entry_with_no_difference_has_no_remark():
    line = "root\t/usr/bin/curl -fsSXPOST -m 5 $BASE/jobs >> /var/log/a-$(date +\\%F).log 2>&1 || true # 100% safe"
    conversion = read_crontab(f'# jobs\nBASE = "https://api.test"\n\n 5\t4 * *  sun {line}\r\n', "Asia/Tokyo")
    when = {"cron": "5 4 * * sun", "timezone": "Asia/Tokyo", "overlap": "allow"}
    allowed = {"timeout": "5s", "retry": {"attempts": 1}}
    assert conversion.schedules == [{"name": "api.test/jobs", "routeId": "api-test", "path": "/jobs"} | when | allowed]
    assert conversion.routes == [
        {"id": "api-test", "upstream": "https://api.test", "identity": "none", "on202": "done"}
    ]
    assert conversion.remarks == []


@pytest.mark.parametrize(
    ("command", "fields", "remark"),
    [
        (f"curl {URL}", {"timeout": "2m", "method": "GET"}, "had no time limit"),
        (f"timeout -k 1 1m curl -m 90 {URL}", {"timeout": "1m"}, ""),
        (f"curl -m 600 {URL}", {"timeout": "2m"}, "10m is cut"),
        (f"curl --retry 3 {URL}", {"retry": RETRIED}, "also retries"),
        (f"curl --retry 3 --retry-delay 5 {URL}", {"retry": RETRIED | {"backoff": "5s", "maxBackoff": "5s"}}, ""),
        (f"wget -t 2 -T 20 {URL}", {"retry": {"attempts": 2, "backoff": "1s", "maxBackoff": "10s"}}, "counted silence"),
        (f"wget {URL}", {"retry": {"attempts": 1}}, "followed redirects"),
        (f"wget --spider {URL}", {"method": "GET"}, "HEAD"),
        (f"curl -I {URL}", {"method": "GET"}, "HEAD"),
        (f"curl -k {URL}", {}, "certificate"),
        (f"""flock -n /tmp/lock -c "sh -c 'curl {URL}'" """, {"overlap": None}, "lock"),
        (f"www-data cd /srv/primary && curl {URL} | logger", {}, "condition is dropped"),
        (f"sleep 20; curl {URL}", {}, "delay of 20s"),
        (f"sleep $((RANDOM \\% 60)) && curl {URL}", {"jitter": "1m"}, "random delay"),
        (f"sleep $(($RANDOM\\%20))m; curl {URL}", {"jitter": "20m"}, "random delay"),
        (f"sleep $(shuf -i 0-300 -n 1); curl {URL}", {"jitter": "5m"}, "random delay"),
        (f"sleep $((RANDOM \\% 60 + 600)); curl {URL}", {"jitter": None}, "is dropped"),
        (f"curl {URL}?a=1&b=2", {"path": "/jobs?a=1"}, "an & outside quotes"),
        (f"https_proxy=http://proxy.test curl {URL}", {}, "proxy"),
        (f"curl {URL}/send-the-i18n-report-v2-to-s3", {"path": "/jobs/send-the-i18n-report-v2-to-s3"}, ""),
        ("curl localhost", {}, "its own machine"),
        (f"curl --oauth2-bearer x {URL}", {}, "(Bearer, then"),
        (f"curl '{URL}?keyword=a&sort_key=b'", {"path": "/jobs?keyword=a&sort_key=b"}, ""),
        (
            f"""curl --json '{{"author":"a","max_tokens":5}}' {URL}""",
            {"body": Raw(b'{"author":"a","max_tokens":5}')},
            "",
        ),
    ],
)
def test_each_difference_is_a_remark_and_a_comment(command, fields, remark):
    conversion = read_crontab(f"@daily {command}", None)
    [entry] = conversion.schedules
    assert {name: entry.get(name) for name in fields} == fields and remark in " ".join(conversion.remarks)
    assert all(f"# {each}\n" in manifest_of(conversion) for each in conversion.remarks)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"@daily curl -X GET -d a=1 {URL}", "a body with a GET"),
        (f'@daily curl "{URL}/{{a,b}}"', "several URLs"),
        (f"@daily curl '{URL}/[1-3]'", "several URLs"),
        (f"@daily curl -d {{a,b}} {URL}", "as it runs"),
        (f"@daily curl -d * {URL}", "as it runs"),
        (f"@daily curl {URL}?n=$RANDOM", "as it runs"),
        (f'@daily curl -H "X-Day: $(date)" {URL}', "as it runs"),
        (f"@daily echo $(./backup.sh); curl {URL}", "with a program"),
        (f"@daily curl {URL} > $(./backup.sh)", "with a program"),
        (f"@daily curl {URL} | sh", "script"),
        (f"@daily [ -f /on ] && curl {URL}", "only if a test"),
        (f"@daily true || curl {URL}", "only if"),
        (f"@daily exit 0; curl {URL}", "may exit"),
        (f"@daily for n in 1 2; do curl {URL}; done", "loop"),
        (f"@daily P=/a; sh -c 'curl {URL}$P'", "$P"),
        (f"@daily curl {URL}?a=1&b=2 -s", "put the URL in quotes"),
        (f"@daily curl -H 'A: 1' -H 'a: 2' {URL}", "twice"),
        (f"@daily curl -b jar.txt {URL}", "from a file"),
        (f"@daily curl “{URL}”", "quotation mark (U+201C)"),
        (f"@daily curl {URL} \\\n  -H 'A: 1' \\\n  -s", "does not continue lines"),
        (f"0 0 */2 * MON curl {URL}", "both of its day fields"),
        (f"5/15 * * * * curl {URL}", "5-59/15"),
        ("@daily A=ab; " + "A=$A$A$A$A; " * 40 + f"curl -d $A {URL}", "expand to more"),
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
        ("@daily curl -XPOST $UNSET/jobs", "$UNSET, which has no value"),
        (f"@daily API_KEY=a; curl {URL}/$API_KEY", "$API_KEY, which is secret"),
        ("@daily curl 'https://shop.${DOMAIN}/tick'", "${DOMAIN}, which has no value"),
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
        (f"'{URL}?a=1&api_key=hunter2'", True),
        (f"-G -d accessToken=hunter2 {URL}", True),
        (f"{URL}?k=$API_TOKEN", True),
        (f"--data-urlencode who=$API_TOKEN {URL}", False),
        (f"""-d '{{"password": "hunter2"}}' {URL}""", False),
        ("https://bob:hunter2/x@api.test/jobs", False),
        (f"--proxy-user=bob:hunter2 {URL}", False),
    ],
)
def test_a_credential_is_never_printed(options, is_carried):
    conversion = read_crontab(f"API_TOKEN=hunter2\n@daily curl -XPOST {options}", None)
    text = manifest_of(conversion)
    assert "hunter2" not in text + repr(conversion.remarks)
    assert ("${api-test-" in text, "secret set" in " ".join(conversion.remarks)) == (is_carried, is_carried)


def test_twins_get_their_own_names_and_logins_their_own_routes():
    conversion = read_crontab("\n".join(f"@daily curl -XPOST {login} {URL}" for login in ("", "", "-u a:b")), None)
    named = [(entry["name"], entry["routeId"]) for entry in conversion.schedules]
    assert named == [
        ("api.test/jobs", "api-test"),
        ("api.test/jobs #2", "api-test"),
        ("api.test/jobs #3", "api-test-2"),
    ]


@given(
    st.lists(
        st.sampled_from(
            ["curl", "wget", "sh -c", "-XPOST", "-H", "-d", "-u", URL, "a:b", "${", "$(", *"'\"\\$|>&;#-@ `()[{=%"]
        )
    )
)
def test_every_entry_is_carried_over_or_listed(words):
    conversion = read_crontab("@daily root " + " ".join(words), None)
    assert len(conversion.schedules) + len(conversion.left_out) == 1 and manifest_of(conversion)


def test_two_keys_under_one_name_get_two_secrets():
    conversion = read_crontab("".join(f"KEY={key}\n@daily curl {URL}?key=$KEY\n" for key in "ab"), None)
    assert [route["setQuery"] for route in conversion.routes] == [
        {"key": "${api-test-key}"},
        {"key": "${api-test-2-key}"},
    ]


@pytest.mark.parametrize("option", [None, "Asia/Tokyo"])
def test_cron_tz_sets_the_zone_of_the_entries_below_it_and_says_so(option):
    conversion = read_crontab(f'@daily curl -m1 {URL}\nCRON_TZ = "Asia/Tokyo"\n@daily curl -m1 {URL}', option)
    assert [entry.get("timezone") for entry in conversion.schedules] == [option, "Asia/Tokyo"]
    [remark] = conversion.remarks
    assert remark.startswith("line 3: its zone is Asia/Tokyo, from CRON_TZ")


def test_a_timezone_that_differs_from_cron_tz_is_ambiguous():
    with pytest.raises(Invalid, match=r"line 1: CRON_TZ says 'Asia/Tokyo' and --timezone says 'Europe/Paris'"):
        read_crontab(f"CRON_TZ=Asia/Tokyo\n@daily curl {URL}", "Europe/Paris")


def test_random_delay_becomes_jitter():
    [entry] = read_crontab(f"RANDOM_DELAY=45\n@daily curl {URL}", None).schedules
    assert entry["jitter"] == "45m"


@pytest.mark.parametrize("above", ["BASE=http://shop.example", ""])
@pytest.mark.parametrize("call", ['curl "$BASE/tick"', "sh -c 'curl $BASE/tick'"])
def test_a_sourced_file_is_named_as_what_may_change_a_variable(above, call):
    [reason] = read_crontab(f"{above}\n0 * * * * . /etc/shop.env && {call}", None).left_out
    assert "$BASE, which the sourced file may set or change" in reason


def test_keys_from_different_sourced_files_get_different_secrets():
    sourcing = [". /etc/a.env", ". /etc/b.env", ". /etc/a.env", "cd /a; . ./env", "cd /b; . ./env"]
    conversion = read_crontab("".join(f'@daily {each}; curl -H "X-Key: $KEY" {URL}\n' for each in sourcing), None)
    a, b, a_again, *others = (entry["headers"]["X-Key"] for entry in conversion.schedules)
    assert a == a_again and len({a, b, *others}) == 4


@pytest.mark.parametrize(
    "key",
    [
        "Zk3v9QbT0c1xW8yAZk3v9QbT0c1xW8yA",
        "Zk3v9Qb-T0c1xW8_yAZk3v9-QbT0c1x",
        "bot123456:AAHk3v9QbT0c1xW8yAZk3v9QbT0c1xW8yA/send",
        "5c23354f454e1350f8543e78",
        "f618072a-7bde-4eee-af63-71a77c5723bc",
    ],
)
def test_a_key_in_a_path_is_left_for_apply_to_fill_in(key):
    conversion = read_crontab(f"@daily curl {URL}/{key}?a=1", None)
    text = conversion.manifest({"source": "tests"})
    assert key[:10] not in text and "--var api-test-path=" in text
    assert conversion.schedules[0]["name"] == "api.test/jobs"
    [scope] = read_manifests({"imported": text}, {}, variables={"api-test-path": f"/jobs/{key}"}).scopes
    assert f'"path":"/jobs/{key}?a=1"'.encode() in bytes(scope.request.schedules[0])
    with pytest.raises(Refusal, match="api-test-path"):
        read_manifests({"imported": text}, {})
