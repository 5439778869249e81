import pytest

from tests.support.node import ok


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/openapi.json", "/.well-known/jwks.json"])
def test_an_open_endpoint_answers_alike_on_both_planes(start_node, path):
    node = start_node()
    assert ok(node.http(None).get(path)) == ok(node.http(None, console=True).get(path))
