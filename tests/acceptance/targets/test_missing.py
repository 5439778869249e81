import pytest

from meerkatctl.client import Invalid
from tests.support.targets import REPORTS, aim


def test_missing_targets(node, tokens):
    for target, what in [
        (REPORTS, "attached as reports"),
        ({"mob": "ops", "flow": "triage"}, "flow triage"),
        ({"launcher": "etl"}, "launcher etl"),
        ({"mob": "ops", "helper": "etl"}, "launcher etl"),
        ({"runnable": "vacuum"}, "runnable vacuum"),
    ]:
        jobs = [aim(node, target, onMissingTarget=policy) for policy in ("fail", "skip")]
        rows = [node.rows(job, 1)[0] for job in jobs]
        assert [(row.state, row.status, what in row.detail) for row in rows] == [
            ("failed", 404, True),
            ("skipped", None, True),
        ]
        assert what in node.client.why(jobs[0]).warnings[0]
    for target in ({"identity": "nobody"}, {"mob": "none", "flow": "f"}, {"mob": "ops", "member": "nobody"}):
        with pytest.raises(Invalid, match="target: there is no"):
            aim(node, target)
