def test_each_reason_has_a_kind_and_its_moments_as_numbers(node):
    until = node.clock.now() // 1000 + 60
    job = node.create(at=node.moment(3_600_000))
    node.client.pause(job, note="2030-01-01 00:00:00 UTC", until=until)
    why = node.client.why(job)
    moments = {reason.kind: [part for part in reason.parts if isinstance(part, int)] for reason in why.details}
    assert moments == {"paused": [until], "pausedAt": [until - 60], "next": [until + 3540]}
    assert len(why.reasons) == 3
