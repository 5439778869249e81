"""A TCP relay in a process of its own, which makes a local database seem some way off."""

import asyncio
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import uvloop

DELAY = 0.002  # seconds, each way


@contextmanager
def distant(url):
    """Gives the URL that leads to the same database through the relay."""
    port = urlsplit(url).port
    with subprocess.Popen([sys.executable, __file__, str(port)], stdout=subprocess.PIPE, text=True) as child:
        try:
            yield url.replace(f":{port}/", f":{child.stdout.readline().strip()}/")
        finally:
            child.kill()


async def _pass_on(reader, writer):
    """Each piece is delayed by itself, as on a long wire, so a large message is no slower than a small one."""
    loop, in_transit = asyncio.get_running_loop(), asyncio.Queue()

    async def deliver():
        while True:
            arrives_at, data = await in_transit.get()
            if (wait := arrives_at - loop.time()) > 0:
                await asyncio.sleep(wait)
            if not data:
                return writer.close()
            writer.write(data)

    async with asyncio.TaskGroup() as group:
        group.create_task(deliver())
        while data := await reader.read(1 << 20):
            in_transit.put_nowait((loop.time() + DELAY, data))
        in_transit.put_nowait((0, b""))


async def _serve(port):
    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_pass_on(reader, far_writer), _pass_on(far_reader, writer), return_exceptions=True)

    server = await asyncio.start_server(connect, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
