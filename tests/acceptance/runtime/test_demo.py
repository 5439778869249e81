import subprocess

from tests.support.process import MEERKATCTL


def test_the_demo_shows_each_kind_of_run_and_an_outage_survived(tmp_path):
    with subprocess.Popen([*MEERKATCTL, "demo", "--for", "90s"], stdout=subprocess.PIPE, text=True) as demo:
        unseen = {"close orders: done", "done (retry of", "done (deferral of", "%: ", "done: 12,000 rows"}
        unseen |= {"held by the breaker", "on-call: Route billing has held", "on-call: Resolved", "with 0 turns undone"}
        while unseen:
            line = demo.stdout.readline()
            assert line, unseen
            unseen = {sign for sign in unseen if sign not in line}
        demo.terminate()
        assert demo.wait(30) == 0
