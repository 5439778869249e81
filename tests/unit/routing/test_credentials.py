import pytest

from meerkatctl.core.routing.credentials import hidden_field


@pytest.mark.parametrize("value", ["sk-1", "Bearer sk-1", "pa$word", "$2y$10$abc", "$$5", "$${x}", "a b"])
def test_a_literal_is_hidden(value):
    assert hidden_field({"X-Api-Key": value, "X-Note": value}) == {"X-Api-Key": "[hidden]", "X-Note": value}


@pytest.mark.parametrize("value", ["${key}", "$key", "Bearer $key", "v1.${key}", "user=$a; pass=$b", ""])
def test_a_reference_is_shown(value):
    assert hidden_field({"Authorization": value}) == {"Authorization": value}


def test_in_a_query_only_the_credentials_values_go():
    path = "/a?page=2&api%5Fkey=k%20k&flag&token=t=t&keyword=x"
    assert hidden_field(path) == "/a?page=2&api%5Fkey=[hidden]&flag&token=[hidden]&keyword=x"
