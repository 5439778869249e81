from meerkatctl.core.routing import admission


def test_free_slots_go_to_the_least_busy():
    room = {"busy": 64, "idle": 64, "small": 1, "full": 0}
    assert admission.share(13, room, {"busy": 8}) == {"idle": 10, "small": 1, "busy": 2}
