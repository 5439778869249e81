def test_next_needs_no_daemon(offline):
    line = "next --cron '30 2 * * *' --timezone Europe/Paris --after 2027-03-27T12:00:00Z -n 1"
    assert offline.json(line) == ["2027-03-28T01:00:00Z"]
    assert offline(line, terminal=True).out.startswith("Sun 2027-03-28 03:00:00 CEST")
