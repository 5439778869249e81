import pytest

from meerkatctl.core.errors import Invalid
from tests.support.configuration import route_of


@pytest.mark.parametrize(
    "fields",
    [
        *(
            {"upstream": url}
            for url in ("orders", "ftp://x", "http://", "http://u:p@x", "http://x?q", "http://x:99999")
        ),
        *({"paths": [pattern]} for pattern in ("a", "/a*", "/**/a", "/a?b")),
        {"endpoints": [{"path": "/a", "role": "x"}]},
        {"methods": ["HEAD"]},
        {"identity": "basic"},
        {"maxConcurrent": 0},
        {"holdAfter": 0},
        {"timeout": "soon"},
        {"host": "a\r\nb"},
        {"setHeaders": {"X-Roles": "admin"}},
        {"setHeaders": {"Authorization": "x"}, "identity": "jwt"},
    ],
    ids=str,
)
def test_a_bad_route_names_its_field(fields):
    with pytest.raises(Invalid) as caught:
        route_of(**fields)
    assert caught.value.field == next(iter(fields))
