import pytest

from meerkatctl.client import Report
from meerkatctl.core.values.durations import MINUTE
from tests.support.scene import dashboard
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def test_a_schedule_shows_its_open_run_and_then_what_that_wrote(node, service):
    service.answers(202)
    job = node.create(every="P1D")
    run = until(lambda: node.client.get(job).run_id)
    node.client.report(job, Report(run=run, progress=40))
    node.leap(4 * MINUTE)
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("accepted")
        await operator.press("enter")
        await operator.sees("open 4m, moved 4m ago", "▶ open")
        await operator.press("R")
        await operator.sees("has not ended")
        node.client.report(job, Report(run=run, state="failed", output="line\n" * 99 + "[b]no disk\n"))
        await operator.sees("l shows its output")
        await operator.press("l")
        await operator.sees("Output of job", "[b]no disk")
        await operator.press("escape")
        await operator.sees("1 Runs")
