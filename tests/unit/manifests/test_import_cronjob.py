import yaml

from meerkatctl.manifests.importing.cronjob import read_cronjobs
from tests.support.importing import manifest_of


def cronjob(name, container, **spec):
    template = {"spec": {"template": {"spec": {"containers": [container]}}}}
    return {
        "kind": "CronJob",
        "metadata": {"name": name},
        "spec": {"schedule": "@daily", "jobTemplate": template} | spec,
    }


def test_cronjobs_are_read_from_documents_and_lists():
    env = [{"name": "HOST", "value": "api.test"}, {"name": "WHO", "valueFrom": {"secretKeyRef": {}}}]
    script = 'set -e\necho start\ncurl -X POST \\\n  -H "X-Who: $WHO" \\\n  "https://${HOST}/b"\n'
    direct = {"image": "curlimages/curl", "args": ["-XPOST", "https://$(HOST)/a"], "env": env}
    jobs = [
        cronjob(
            "a", direct, timeZone="Asia/Tokyo", concurrencyPolicy="Forbid", startingDeadlineSeconds=60, suspend=True
        ),
        cronjob("b", {"image": "alpine", "command": ["/bin/sh", "-ec"], "args": [script], "env": env}),
        cronjob("c", {"image": "app", "command": ["rake"]}),
    ]
    documents = [jobs[0], None, {"kind": "List", "items": jobs[1:]}, {"kind": "Service"}, {"kind": "CronJob"}]
    conversion = read_cronjobs(yaml.safe_dump_all(documents), None)
    shared = {"routeId": "api-test", "cron": "@daily"}
    assert conversion.schedules == [
        shared | {"name": "a", "path": "/a", "timezone": "Asia/Tokyo", "catchUp": 60, "paused": True},
        shared | {"name": "b", "path": "/b", "overlap": "allow", "headers": {"X-Who": "${api-test-x-who}"}},
    ]
    assert conversion.left_out == 3 and manifest_of(conversion)
