import pytest

from tests.support.scene import set_the_scene
from tests.support.waiting import free_port


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def node(start_node):
    return start_node(internal_url="http://meerkat.internal:7070", console_port=free_port())


@pytest.fixture
def mend(node, service):
    return set_the_scene(node, service)
