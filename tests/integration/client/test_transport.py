import asyncio

from meerkatctl.client import AsyncClient, Client, Context
from tests.support.relay import Relay


def test_a_create_whose_answers_are_lost_makes_one_schedule(start_node):
    node = start_node()
    with Relay(int(node.url.rpartition(":")[2])) as relay:
        relay.answers_to_lose = 2
        with Client(Context(url=f"http://127.0.0.1:{relay.port}", token=node.client.context.token)) as client:
            created = client.create(node.payload(cron="@yearly"))
    assert (relay.answers_to_lose, node.client.schedules()) == (0, [created])


def test_the_async_client_too_sends_a_create_again(start_node):
    async def create():
        async with AsyncClient(
            Context(url=f"http://127.0.0.1:{relay.port}", token=node.client.context.token)
        ) as client:
            return await client.create(node.payload(cron="@yearly"))

    node = start_node()
    with Relay(int(node.url.rpartition(":")[2])) as relay:
        relay.answers_to_lose = 2
        created = asyncio.run(create())
    assert (relay.answers_to_lose, node.client.schedules()) == (0, [created])
