import pytest

from meerkatctl.client import Invalid
from tests.support.targets import REPORTS, aim


@pytest.mark.parametrize(
    ("target", "what"),
    [
        (REPORTS, "attached as reports"),
        ({"mob": "ops", "flow": "triage"}, "flow triage"),
        ({"launcher": "etl"}, "launcher etl"),
        ({"mob": "ops", "helper": "etl"}, "launcher etl"),
        ({"runnable": "vacuum"}, "runnable vacuum"),
    ],
    ids=["identity", "flow", "launcher", "helper", "runnable"],
)
def test_a_target_that_is_absent_fails_or_is_skipped_and_is_named(node, tokens, target, what):
    jobs = [aim(node, target, onMissingTarget=policy) for policy in ("fail", "skip")]
    rows = [node.rows(job, 1)[0] for job in jobs]
    assert [(row.state, row.status, what in row.detail) for row in rows] == [
        ("failed", 404, True),
        ("skipped", None, True),
    ]
    assert what in node.client.why(jobs[0]).warnings[0]


def test_an_identity_or_a_mob_that_does_not_exist_is_refused(node, tokens):
    for target in ({"identity": "nobody"}, {"mob": "none", "flow": "f"}, {"mob": "ops", "member": "nobody"}):
        with pytest.raises(Invalid, match="target: there is no"):
            aim(node, target)
