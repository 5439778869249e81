from meerkatctl.client import (
    ApplyRequest,
    Role,
    json_body,
)


def test_events_name_what_changed_or_ask_for_a_reload(node):
    with node.client.events() as events:
        job = node.create(cron="@yearly")
        assert next(events).changed == [job]
        node.client.delete(job)
        assert next(events).deleted == [job]
        node.client.put_role(Role(name="a"))
        assert next(events).kind == "config"
        entries = [json_body(node.payload(name=str(number), cron="@yearly")) for number in range(1001)]
        node.client.apply(ApplyRequest(scope={"svc": "x"}, schedules=entries))
        assert next(events).kind == "reload"
