def test_next_needs_no_daemon(offline):
    line = "next --cron '30 2 * * *' --timezone Europe/Paris --after 2027-03-27T12:00:00Z -n 1"
    assert offline.json(line) == ["2027-03-28T01:00:00Z"]
    assert offline(line, terminal=True).out.startswith("Sun 2027-03-28 03:00:00 CEST")


def test_next_all_draws_the_forecast_on_a_terminal_and_lists_it_in_a_pipe(sh):
    sh.node.load(3, cron="30 * * * *")
    assert "█" in sh("next --all --within 2h", terminal=True).out
    assert [line.split()[-2:] for line in sh("next --all --within 2h").out.splitlines()] == [["svc", "3"]] * 2
    assert [each["calls"] for each in sh.json("next --all --route svc")] == [3]
    assert "one day" in sh("next --all --within 2d", code=1).err
