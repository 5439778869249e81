import json

import pytest
import yaml

from meerkatctl.manifests.importing.cronjob import read_cronjobs
from tests.support.importing import manifest_of

CURL = {"image": "curlimages/curl", "args": ["-fXPOST", "http://api.test/a"]}
BACKOFF = {"backoff": "10s", "maxBackoff": "6m"}


def cronjob(container=CURL, job=None, namespace=None, **spec):
    template = {"spec": {"template": {"spec": {"containers": [container]}}} | (job or {})}
    metadata = {"name": "job", "namespace": namespace}
    return {"kind": "CronJob", "metadata": metadata, "spec": {"schedule": "@daily", "jobTemplate": template} | spec}


def in_a_shell(script, *env):
    return {"image": "alpine", "command": ["/bin/sh", "-c"], "args": [script], "env": list(env)}


def read(*documents):
    conversion = read_cronjobs(
        "\n---\n".join(each if isinstance(each, str) else yaml.safe_dump(each) for each in documents), None
    )
    manifest_of(conversion)
    return conversion


@pytest.mark.parametrize(
    ("document", "fields", "remark"),
    [
        (cronjob(), {"retry": {"attempts": 7, "on": ["5xx"]} | BACKOFF, "overlap": "allow"}, "no time limit"),
        (
            cronjob(job={"backoffLimit": 0, "activeDeadlineSeconds": 110}),
            {"timeout": "1m50s", "retry": {"attempts": 1}},
            "",
        ),
        (
            cronjob(job={"backoffLimit": 1, "activeDeadlineSeconds": 600}),
            {"timeout": "2m", "retry": {"attempts": 2, "on": ["5xx"], "within": "10m"} | BACKOFF},
            "10m is cut",
        ),
        (cronjob(in_a_shell("curl -f http://api.test || true")), {"retry": {"attempts": 1}}, ""),
        (cronjob(in_a_shell("curl -f http://api.test\necho done")), {"retry": {"attempts": 1}}, ""),
        (cronjob(in_a_shell("set -e\ncurl http://api.test\necho done")), {"retry": {"attempts": 7} | BACKOFF}, ""),
        (cronjob(concurrencyPolicy="Replace"), {"overlap": None}, "Replace"),
        (cronjob(startingDeadlineSeconds=0), {"catchUp": None}, "deadline of 0"),
        (cronjob(startingDeadlineSeconds=60, suspend=True, timeZone="Asia/Tokyo"), {"catchUp": 60, "paused": True}, ""),
        (cronjob(suspend=False, schedule="TZ=Asia/Tokyo 0 0 ? * 1/2"), {"cron": "0 0 * * 1-6/2", "paused": None}, ""),
        (cronjob(schedule="0 0 */2 * MON"), {"cron": "0 0 1-31/2 * MON"}, ""),
        (cronjob(schedule="@every 1h30m"), {"every": "1h30m"}, "from the end"),
        (cronjob(in_a_shell('echo "began $(date)"\ncurl \\\n  http://api.test/b')), {"path": "/b"}, ""),
        (
            cronjob(
                CURL
                | {
                    "args": ["-d", "$$(a) $(nothing) $a", "$(url)"],
                    "env": [{"name": "a", "value": 7}, {"name": "url", "value": "http://api.test/$(a)"}],
                }
            ),
            {"path": "/7", "body": "$(a) $(nothing) $a"},
            "",
        ),
        (
            cronjob(
                in_a_shell('curl -H "X-Who: $WHO" http://api.test', {"name": "WHO", "valueFrom": {"secretKeyRef": {}}})
            ),
            {"headers": {"X-Who": "${api-test-x-who}"}},
            "secret set",
        ),
    ],
)
def test_a_cronjob_keeps_what_it_was_allowed(document, fields, remark):
    conversion = read(document)
    [entry] = conversion.schedules
    assert {name: entry.get(name) for name in fields} == fields and remark in " ".join(conversion.remarks)


def test_one_name_in_two_namespaces_is_two_routes():
    short = CURL | {"args": ["-XPOST", "http://api:8080/purge"]}
    routes = read(*(cronjob(short, namespace=name) for name in ("staging", "live", "live"))).routes
    assert [(each["upstream"], each["host"]) for each in routes] == [
        ("http://api.staging.svc:8080", "api:8080"),
        ("http://api.live.svc:8080", "api:8080"),
    ]


def test_yaml_as_people_leave_it_keeps_its_words():
    text = yaml.safe_dump(cronjob(CURL | {"args": "ARGS", "env": None})).replace(
        "ARGS", "[-d, 0755, -d, no, -d, 1:30, -d, =, http://a.test]"
    )
    assert read(text + "status: !other x\n").schedules[0]["body"] == "0755&no&1:30&="


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        ({"kind": "Service"}, "not a CronJob"),
        ({"kind": "CronJob"}, "cannot be read"),
        (cronjob({"image": "app", "command": ["rake"]}), "'rake'"),
        (cronjob(job={"completions": 3}), "completions"),
        (cronjob(CURL | {"args": ["http://$(API_SERVICE_HOST)/"]}), "$API_SERVICE_HOST"),
        *(
            (cronjob(CURL | {"args": [f"https://shop.{variable}/tick"]}), f"{variable}, which has no value")
            for variable in ("${DOMAIN}", "$DOMAIN", "$(domain)", "{{ .Values.domain }}")
        ),
        (cronjob({"command": ["wget", "https://shop.test/${SHOP}"]}), "${SHOP}, which has no value"),
        (cronjob(in_a_shell("curl https://shop.${DOMAIN}/tick")), "$DOMAIN, which has no value"),
        (cronjob(in_a_shell("curl $URL") | {"envFrom": [{"configMapRef": {}}]}), "$URL, which the cluster may set"),
        ('kind: "\\ud83d"', "not valid YAML"),
        (cronjob(CURL | {"env": [{"name": "a", "value": "$(a)" * 100}] * 9}), "expand to more"),
        ("spec:\n  schedule: */5 * * * *", "at line 2: "),
        ("spec:\n  schedule: */5 * * * *", "in quotes"),
        ("a:\n\tb: c", "indent with spaces"),
        ("{{- if .Values.on }}\nkind: CronJob", "helm template"),
    ],
)
def test_what_is_left_out_has_its_reason_and_spoils_no_other(document, reason):
    conversion = read(document, {"kind": "List", "items": [cronjob()]})
    [left_out] = conversion.left_out
    assert reason in left_out and len(conversion.schedules) == 1


@pytest.mark.parametrize(
    ("spec", "zone"),
    [
        ({}, "Europe/Paris"),
        ({"timeZone": "Asia/Tokyo"}, "Asia/Tokyo"),
        ({"schedule": "CRON_TZ=Asia/Tokyo 0 6 * * *"}, "Asia/Tokyo"),
    ],
)
def test_the_option_gives_the_zone_only_where_a_cronjob_names_none(spec, zone):
    [entry] = read_cronjobs(yaml.safe_dump(cronjob(**spec)), "Europe/Paris").schedules
    assert entry["timezone"] == zone


@pytest.mark.parametrize("indent", [None, "\t"])
def test_json_is_read_with_its_tabs_and_escapes(indent):
    document = cronjob(CURL | {"args": ["-d", "é 🦫", "http://api.test/odata/$batch?$top=1"]})
    [entry] = read(json.dumps(document, indent=indent)).schedules
    assert (entry["body"], entry["path"]) == ("é 🦫", "/odata/$batch?$top=1")


@pytest.mark.parametrize(
    "source",
    [
        lambda name: {"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": name, "key": "key"}}}]},
        lambda name: {"envFrom": [{"secretRef": {"name": name}}]},
    ],
)
@pytest.mark.parametrize(
    "container", [in_a_shell('curl -H "X-Key: $KEY" api.test'), CURL | {"args": ["-H", "X-Key: $(KEY)", "api.test"]}]
)
def test_keys_from_different_kubernetes_secrets_get_different_secrets(source, container):
    places = [("live", "a"), ("live", "a"), ("live", "b"), ("staging", "a")]
    conversion = read(*(cronjob(container | source(name), namespace=namespace) for namespace, name in places))
    first, same, *others = (entry["headers"]["X-Key"] for entry in conversion.schedules)
    assert first == same and len({first, *others}) == 3


@pytest.mark.parametrize(("ip", "upstream"), [("10.0.0.7", "10.0.0.7"), ("fd00::7", "[fd00::7]")])
def test_a_host_alias_decides_where_the_call_goes(ip, upstream):
    document = cronjob(CURL | {"args": ["https://API.test:8443/a"]})
    document["spec"]["jobTemplate"]["spec"]["template"]["spec"]["hostAliases"] = [{"ip": ip, "hostnames": ["api.test"]}]
    [route] = read(document).routes
    assert (route["upstream"], route["host"]) == (f"https://{upstream}:8443", "API.test:8443")
