"""Each entry runs under the real sh, curl and wget, and then as an imported schedule. Both must send the same."""

import os
import re
import subprocess
import time
import tomllib
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

VARIABLES = {
    "OPTS": "-d a=1 -H X-Shop:north",
    "EMPTY": "",
    "SPACED": " two  words ",
    "API_KEY": "hunter2",
    "RAW": "$URL",
}
SECRETS = {"authorization": "Basic Ym9iOmh1bnRlcjI=", "x-api-key": "hunter2", "key": "hunter2", "cookie": "a=1;b=2"}
CURL = [
    "curl $URL",
    "curl -fsS -X POST $URL/a/../b/./c/",
    "curl -XPUT ${URL}/x?",
    "curl -X DELETE '{url}/x?a=1&b=&c#part'",
    "curl -X POST {url}/x?a=1&b=2",
    "curl -X POST -H 'Content-Type: application/json' $URL",
    "curl -d '' $URL",
    "curl -d a=1 -d '' -d b=2 $URL",
    "curl $OPTS $EMPTY $URL",
    'curl -d "$OPTS" -d "$RAW" -d x"$SPACED"y $URL',
    r"""curl -d a\ b -d "c\d\$e\"\\" -d 'f\g'"'" -d 5$ -d h#i $URL""",
    r"curl -d 'off=5\%' $URL/a\%20b",
    """curl --json '{"a":1,"b":"é"}' $URL""",
    """curl --json '{"a": 1.10,' --json ' "z": {"n": null}, "b": "\\u00e9"}' $URL""",
    """curl --json '[]' -H 'accept: text/csv' -H 'content-type: text/x' $URL""",
    "curl --data-urlencode 'a=x y&z/é~*' --data-urlencode '=p q' --data-urlencode 'r s' --data-urlencode e=a@b $URL",
    "curl --data-raw @me --data-binary 'a b' $URL",
    "curl -G -d a=1 --data-urlencode 'b=x y' $URL/find?c=2",
    "curl -G -X POST -d a=1 $URL",
    "curl -g '{url}/x?ids[]=1&o[a]=2'",
    "curl '{url}/x?ids[]=1'",
    "curl -A one -A two -e 'http://a.test/;auto' -H 'X-Gone:' -H 'X-Empty;' -H 'X-Price:  $5 $$ ' $URL",
    "curl -H 'User-Agent: mine' -A other -H 'Host: shop.test' $URL",
    'curl -u bob:hunter2 -b a=1 -b b=2 -H "X-Api-Key: $API_KEY" $URL',
    'curl "$URL/tick?key=$API_KEY&keyword=tea"',
    "curl -sSm5 -o /dev/null -- $URL",
    "P=/local; curl -d ${P} -d ${P:-other} $URL$P",
    "export P=/passed; sh -c 'curl $URL$P'",
    'P=/prefixed sh -ec \'echo "at $(date)"; curl "$URL$P"\' >/dev/null 2>&1',
    "EMPTY=/late curl $URL$EMPTY",
    "(sleep 0; cd / && timeout 20 nice -n 5 env curl $URL) | cat",
]
WGET = [
    "wget -q -O - {url}/wp-cron.php?doing_wp_cron >/dev/null 2>&1",
    "wget -qO- '{url}/a b/../c d?e=f g'",
    "wget -qO- '{url}/{a,b}'",
    "wget -qO- --post-data '' $URL",
    "wget -qO- --post-data=a=1 --post-data=@b $URL",
    "wget -qO- --method=put --body-data='x y' --header='content-type: text/plain' $URL",
    "wget -qO- --method DELETE $URL",
    "wget -qO- --header='X-A: 1' --header='' --header='X-B: 1' --header='x-b: 2' -U mine --no-cache $URL",
    "wget -qO- --auth-no-challenge --user bob --password hunter2 $URL/?key=hunter2",
]
_NOT_COMPARED = re.compile("meerkat-.*|traceparent|connection|accept-encoding|content-length")


def essence(call):
    headers = {
        name.lower(): value.strip() for name, value in call.headers.items() if not _NOT_COMPARED.fullmatch(name.lower())
    }
    if re.match("curl/|Wget/|meerkatctl/", headers["user-agent"]):
        del headers["user-agent"]
    target = urlsplit(call.path)
    query = parse_qsl(target.query, keep_blank_values=True)
    return call.method, unquote(target.path), sorted(query, key=lambda pair: pair[0] == "key"), headers, call.body


def test_an_imported_schedule_sends_what_its_entry_sent(sh, service, need_program, tmp_path):
    need_program("curl"), need_program("wget")
    service.wants_a_length = False  # curl sends none without a body
    variables = VARIABLES | {"URL": service.url}
    entries = [each.replace("{url}", service.url) for each in CURL + WGET]
    crontab = [*(f'{name}="{value}"' for name, value in variables.items()), *(f"@yearly {each}" for each in entries)]
    imported = sh("import crontab - --timezone UTC", stdin="\n".join(crontab))
    assert "hunter2" not in imported.out + imported.err and "left out 0" in imported.err, imported.err
    sh("apply -f -", stdin=imported.out)
    for secret in set(re.findall(r"secret set (\S+)", imported.err)):
        sh(f"secret set {secret}", stdin=next(value for name, value in SECRETS.items() if secret.endswith(name)))

    sent, expected = {}, {}
    for entry, schedule in zip(entries, tomllib.loads(imported.out)["schedule"], strict=True):
        service.calls.clear()
        environment = variables | {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}
        subprocess.run(
            ["sh", "-c", entry.replace(r"\%", "%")], env=environment, cwd=tmp_path, capture_output=True, check=True
        )
        original = service.call(1)
        sh.node.client.run(sh.node.client.find(schedule["name"]).id)
        sent[entry], expected[entry] = essence(service.call(2)), essence(original)
    assert sent == expected


def test_a_slow_job_is_called_once_and_waited_for(sh, service):
    service.answers(503)
    sh("apply -f -", stdin=sh("import crontab - --timezone UTC", stdin=f"@yearly curl -XPOST {service.url}").out)
    [view] = sh.json("schedule list")
    assert view["timeout"] == "PT2M"
    sh(f"schedule run {view['id']} --wait", code=1)
    assert len(service.calls) == 1


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("crontab", "", "it is empty"),
        ("cronjob", "\n", "it is empty"),
        ("crontab", "# none yet\nMAILTO=ops", "it holds no job"),
        ("cronjob", "kind: List\nitems: []", "it holds no job"),
        ("crontab", "@daily /opt/backup.sh", "not curl or wget"),
        ("cronjob", "kind: CronJob\nspec:\n\tschedule: '@daily'", "indent with spaces"),
        ("crontab", "apiVersion: batch/v1\nkind: CronJob", "use meerkatctl import cronjob"),
        ("cronjob", "MAILTO=ops\n*/5 * * * * curl http://a.test", "use meerkatctl import crontab"),
        *(
            (kind, text, cause)
            for kind in ("crontab", "cronjob")
            for text, cause in [
                ('{"crons": [{"path": "/tick", "schedule": "0 5 * * *"}]}', "vercel.json"),
                ("cron:\n- url: /tick\n  schedule: every 24 hours", "App Engine"),
                ("on:\n  schedule:\n    - cron: '0 5 * * *'\njobs:\n  tick: {}", "GitHub"),
            ]
        ),
    ],
)
def test_an_import_that_carries_nothing_fails_and_names_the_cause(offline, kind, text, cause):
    result = offline(f"import {kind} -", stdin=text, code=1)
    assert cause in result.err and result.out == ""


def test_the_zone_comes_from_the_option_and_must_agree_with_cron_tz(offline):
    command, entry = "import crontab - --timezone Europe/Paris", "0 6 * * * curl http://a.test"
    assert tomllib.loads(offline(command, stdin=entry).out)["schedule"][0]["timezone"] == "Europe/Paris"
    refused = offline(command, stdin=f"CRON_TZ=Asia/Tokyo\n{entry}", code=1)
    assert "ambiguous" in refused.err and refused.out == ""


@pytest.fixture
def machine_in(monkeypatch):
    def move(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("zone", "times", "option", "code"),
    [
        ("JST-9", "0 6 * * *", "", 1),
        ("GMT0BST,M3.5.0/1,M10.5.0", "@daily", "", 1),
        ("JST-9", "0 6 * * *", "--timezone UTC", 0),
        ("JST-9", "*/5 * * * *", "", 0),
        ("UTC0", "0 6 * * *", "", 0),
    ],
)
def test_utc_is_not_assumed_on_a_machine_that_keeps_another_zone(offline, machine_in, zone, times, option, code):
    machine_in(zone)
    result = offline(f"import crontab - {option}", stdin=f"{times} curl http://a.test", code=code)
    assert ("does not keep UTC" in result.err) == bool(code)


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("import crontab -", "0\xa06 * * * curl http://a.test"),
        ("import crontab -", "0 6 * * * curl\xa0http://a.test"),
        ("import crontab -", "URL\xa0= http://a.test"),
        ("import cronjob -", "kind: CronJob\nspec:\n\xa0\xa0schedule: '@daily'"),
        ("import cronjob -", "kind:\xa0CronJob\nspec: {}"),
        ("validate -f -", "scope\xa0= {a = 'b'}"),
        ("validate -f -", '{"scope":\xa0{"a": "b"}}'),
    ],
)
def test_a_no_break_space_is_named_as_the_cause(offline, command, text):
    assert "no-break space" in offline(command, stdin=text, code=1).err
