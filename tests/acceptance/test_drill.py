import sys

import pytest

from tests.drill.drill import FAULTS, drill

pytestmark = pytest.mark.usefixtures("postgres")

WITHOUT_THE_FENCE = """
from meerkatctl.core.lifecycle import answers
from meerkatctl.cli.main import main
fenced = answers._still_calling
answers._still_calling = lambda it, run, _: fenced(it, run, 1) or fenced(it, run, 2) or fenced(it, run, 3)
main()
"""


def test_a_short_drill_breaks_no_promise(tmp_path):
    result = drill(tmp_path, turns=2000, faults=len(FAULTS), seed=1)
    assert (result.violations, set(result.faults)) == ([], set(FAULTS))
    assert result.turns >= 2000 and result.resends and result.most_claimed_ahead


def test_the_drill_fails_without_the_fence(tmp_path):
    program = [sys.executable, "-c", WITHOUT_THE_FENCE]
    result = drill(tmp_path, turns=1000, faults=5, seed=1, kinds=["freeze"], program=program)
    assert any("not its attempt's" in violation for violation in result.violations)
