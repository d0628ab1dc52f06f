"""What the stand-ins share: a loopback HTTP server and a way to wait for something to happen."""

import asyncio
import time
from dataclasses import dataclass, field

from aiohttp import web


class LoopbackServer:
    """Serves `self.app` on a free port of 127.0.0.1 for the length of an `async with` block."""

    def __init__(self):
        self.app = web.Application(client_max_size=64 * 1024 * 1024, middlewares=[self._guard])
        self.port = None
        # Seconds between a request's effect and its response, in which a kill can fall.
        self.latency = 0
        self._handlers = set()
        self._crashes = []

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.port}"

    async def __aenter__(self):
        self._runner = web.AppRunner(self.app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *exc_info):
        # A graceful shutdown would wait for open sockets and held responses.
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        for handler in self._handlers:
            handler.cancel()
        await self._runner.cleanup()
        if self._crashes:
            raise self._crashes[0]

    @web.middleware
    async def _guard(self, request, handler):
        task = asyncio.current_task()
        self._handlers.add(task)
        try:
            response = await handler(request)
            if self.latency:
                await asyncio.sleep(self.latency)
            return response
        except ConnectionError:
            # Tests kill the bot in the middle of requests.
            return hang_up(request)
        except web.HTTPException:
            raise
        except Exception as error:
            # The client would take this for a 500 and retry, which hides a broken test.
            self._crashes.append(error)
            raise
        finally:
            self._handlers.discard(task)


@dataclass
class Hold:
    after_effect: bool
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    release: asyncio.Event = field(default_factory=asyncio.Event)

    async def wait(self):
        self.reached.set()
        await self.release.wait()


def hang_up(request):
    """Drop the connection. Handlers return the result, which is never sent."""
    if request.transport:
        request.transport.abort()
    return web.Response()


async def until(predicate, seconds=20):
    """Return the first truthy value of `predicate()`."""
    deadline = time.monotonic() + seconds
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still {value!r} after {seconds} seconds: {predicate!r}")
        await asyncio.sleep(0.01)
    return value
