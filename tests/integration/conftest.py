import pytest


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def join(start_node, url):
    return lambda name, **settings: start_node(db=url, node=name, **settings)
