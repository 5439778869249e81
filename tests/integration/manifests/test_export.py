import pytest
from msgspec import Raw


@pytest.mark.parametrize(
    ("body", "is_toml"),
    [
        (b'{"a":1.50,"t":{"\\u00e9":[1,{"b":"\\n"}]}}', True),
        (b'"text"', True),
        (b'{"a":null}', False),
        (b'{"t":{},"a":1}', False),
    ],
)
def test_an_export_applies_with_no_change(sh, body, is_toml):
    for number in "12":
        fields = {"cron": "@daily", "startAt": 4102444800.5, "headers": {"A": "$b"}, "paused": True}
        sh.node.create(body=Raw(body), metadata={"svc": "x", "n": number}, **fields)
    text = sh("export --meta svc=x").out
    assert (text.startswith('key = "n"'), "paused" in text) == (is_toml, False)
    assert len(sh.json("diff -f - --prune", stdin=text)["unchanged"]) == 2
