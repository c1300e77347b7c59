"""A real proxy with its admin listener, a service whose behaviour can be changed, and clients."""

import asyncio
import contextlib
import functools
import itertools
import json
import pathlib
import resource
import sys
import threading
import time
import urllib.parse
import urllib.request

sys.path.append(str(pathlib.Path(__file__).parent.parent / "proxy"))
from running import make_folder, reserve_port, start_proxy, start_server  # noqa: E402, F401

TOKEN = "a-token-for-the-tests"
PATIENCE_SECONDS = 60
NEVER = 3600


def fetch(url, body=None, method="GET"):
    request = urllib.request.Request(
        url, body and body.encode(), {"Authorization": f"Bearer {TOKEN}"}, method=method)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=PATIENCE_SECONDS) as answer:
        return json.load(answer)


def eventually(check):
    """Calls `check` until none of its assertions fails."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


class Proxy:
    """It has the same addresses after a restart."""

    def __init__(self, routes, upstreams, add_cleanup):
        self.port, admin = reserve_port(add_cleanup), reserve_port(add_cleanup)
        self.admin = f"127.0.0.1:{admin}"
        self.url = f"http://{self.admin}/"
        self.add_cleanup = add_cleanup
        self.configuration = json.dumps({
            "threads": 1, "admin": {"address": admin, "token": TOKEN},
            "listeners": {"address": self.port, "routes": routes}, "upstreams": upstreams})
        self.start()

    def start(self):
        self.process, _ = start_proxy(self.configuration, self.add_cleanup)
        assert "admin on" in self.process.stderr.readline()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def control(self, upstream, control, body=None):
        fetch(f"{self.url}upstreams/{urllib.parse.quote(upstream, safe='')}/{control}", body, "PUT")


class Traffic:
    """The service and its clients, on one thread of their own."""

    def __init__(self, add_cleanup):
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        # From a prefix of the path, or a caller's key, to a status and a delay in seconds.
        self.answers = {}
        self.tasks, self.servers = set(), {}
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.add_cleanup = add_cleanup
        add_cleanup(self._run, self._stop())

    def add_replica(self, workers=None):
        """Returns its address. Requests beyond the number of `workers` wait for their turn."""
        serve = functools.partial(
            self._serve, asyncio.Semaphore(workers) if workers else contextlib.nullcontext())
        port = reserve_port(self.add_cleanup)
        address = f"127.0.0.1:{port}"
        self.servers[address] = self._run(
            asyncio.start_server(serve, "127.0.0.1", port, backlog=1024))
        return address

    def kill_replica(self, address):
        self.loop.call_soon_threadsafe(self.servers[address].close)

    def load(self, proxy, path, rate=10, count=None, key="anyone", patience=NEVER):
        """Sends `rate` requests a second, whether or not they are answered."""
        async def send():
            for number in itertools.islice(itertools.count(), count):
                self._spawn(self._ask(proxy.port, path.format(number), key, patience))
                await asyncio.sleep(1 / rate)
        self.loop.call_soon_threadsafe(self._spawn, send())

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def _spawn(self, coroutine):
        task = self.loop.create_task(coroutine)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def _stop(self):
        for server in self.servers.values():
            server.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)

    async def _serve(self, workers, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(
                OSError, EOFError, asyncio.CancelledError):
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            matches = [each for words, each in self.answers.copy().items() if f" {words}" in head]
            status, delay = matches[-1] if matches else (200, 0.01)
            async with workers:
                await asyncio.sleep(delay)
            writer.write(b"HTTP/1.1 %d -\r\nConnection: close\r\n" % status)
            writer.write(b"Content-Length: 0\r\n\r\n")

    @staticmethod
    async def _ask(port, path, key, patience):
        with contextlib.suppress(OSError, asyncio.TimeoutError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with contextlib.closing(writer):
                writer.write(f"GET {path} HTTP/1.1\r\nHost: shop\r\nX-API-Key: {key}\r\n"
                             "Connection: close\r\n\r\n".encode())
                await asyncio.wait_for(reader.read(), patience)
