"""The burst on one, two and three nodes."""

from contextlib import ExitStack
from functools import partial

from benchmarks import burst, harness
from meerkatctl.client import Route


def run(sink, postgres):
    def rate(nodes, path):
        with ExitStack() as stack:
            db = postgres.new_database()
            first, *_ = [stack.enter_context(harness.daemon(sink, db)) for _ in range(nodes)]
            first.client.put_route(Route(id="sink", upstream=sink.url + path))
            return burst.rate_on(first, sink)

    for service, path in (("a quick service", ""), ("a service that takes 50 ms", "/slow")):
        contenders = {f"{nodes} on {service}": partial(rate, nodes, path) for nodes in (1, 2, 3)}
        one, *others = contenders
        yield from harness.compared(
            harness.in_turns(contenders, min(harness.ROUNDS, 3)), [(other, one) for other in others]
        )
