from meerkatctl.client import ForecastMinute
from meerkatctl.display import histogram


def drawn(calls, minutes, width=40, max_routes=5):
    forecast = [ForecastMinute(at=minute * 60, route=route, calls=count) for minute, route, count in calls]
    return histogram.lines(forecast, range(0, minutes * 60, 60), width, max_routes, lambda at: f"+{at // 60}")


def test_routes_are_drawn_on_one_scale_under_their_sum():
    assert drawn([(0, "a", 4), (0, "b", 4), (2, "a", 1)], 20)[1:] == [
        "all routes     8  █ ▁",
        "a              4  ▄ ▁",
        "b              4  ▄",
    ]


def test_a_spike_keeps_its_height_when_a_bar_stands_for_many_minutes():
    _, bars = drawn([(0, "a", 1), (700, "a", 800)], 1440)
    assert len(bars) <= 40 and bars.count("█") == bars.count("▁") == 1


def test_the_quietest_routes_share_a_row():
    lines = drawn([(0, route, count) for route, count in zip("abcd", (9, 5, 2, 1), strict=True)], 20, max_routes=3)
    assert [line.split()[:-1] for line in lines[2:]] == [["a", "9"], ["b", "5"], ["2", "others", "3"]]
