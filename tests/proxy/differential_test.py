"""The same traffic goes to a real server directly and through a default proxy, and must fare alike.

SEED in the environment draws other traffic.
"""

import asyncio
import concurrent.futures
import dataclasses
import itertools
import json
import os
import random
import signal
import ssl
import sys
import threading
import time
import unittest

import grpc
import websockets

import running
from differential import clients, traffic
from differential.clients import BROKEN, HERE, PATIENCE, Way

SEED = os.environ.get("SEED", "1")
PYTHON = [sys.executable, "-B", "-m"]
NGINX = """
daemon off; master_process off; pid pid; error_log stderr crit; events {}
http {
  access_log off; client_max_body_size 1m; client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .; types { text/html html; }
  server {
    listen 127.0.0.1:%d %s; ssl_certificate host.pem; ssl_certificate_key host.key;
    root .; dav_methods PUT; gzip on; absolute_redirect off;
  }
}"""


class Differential(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.random = random.Random(SEED + self.id())
        self.folder = running.make_folder(self.addCleanup)
        self.pem, self.key = running.make_identity(self.folder)
        (self.folder / "noise").write_bytes(self.random.randbytes(1 << 20))
        self.port = running.reserve_port(self.addCleanup)

    def start_proxies(self, scheme):
        """Sets `proxied`, the ways through a proxy in cleartext and one in TLS."""
        upstream = {"endpoints": f"{scheme}://127.0.0.1:{self.port}"}
        if scheme == "https":
            upstream["tls"] = {"ca": str(self.pem)}
        self.proxied = []
        for own_scheme, keys in [("http", {}), ("https", {"tls": {
                "certificate": str(self.pem), "key": str(self.key)}})]:
            _, address = running.start_proxy(json.dumps({
                "listeners": {"address": 0, "routes": {"upstream": "app"}} | keys,
                "upstreams": {"app": upstream}}), self.addCleanup)
            self.proxied += [Way(own_scheme, version, int(address.split(":")[1]))
                             for version in ("http1", "http2")]


class Http(Differential):
    def start(self, command, scheme="http", versions=("http1",)):
        self.command = command
        self.direct = [Way(scheme, version, self.port) for version in versions]
        self.start_server()
        self.start_proxies("h2c" if (scheme, versions) == ("http", ("http2",)) else scheme)

    def start_server(self):
        self.server = running.start_server(self.command, self.port, self.folder, HERE,
                                           self.addCleanup)

    def gunicorn(self, *flags):
        self.start([*PYTHON, "gunicorn", "--bind", f"127.0.0.1:{self.port}", *flags, "app:wsgi"])

    def uvicorn(self):
        self.start([*PYTHON, "uvicorn", "--port", self.port, "--lifespan", "off", "app:asgi"])

    def node(self, kind, *how):
        self.start(["node", HERE / "app.js", kind, self.port], *how)

    def nginx(self, parameters, *how):
        (self.folder / "nginx.conf").write_text(NGINX % (self.port, parameters))
        (self.folder / "page.html").write_text("<p>A page that compresses well.\n" * 2000)
        (self.folder / "upload").touch()
        (self.folder / "folder").mkdir()
        self.start(["/usr/sbin/nginx", "-e", "stderr", "-p", self.folder, "-c", "nginx.conf"], *how)

    def compare(self, client, requests, before_each=lambda: None, ways=None):
        usable = [[way for way in each if way.version in clients.VERSIONS[client]]
                  for each in (self.direct, ways or self.proxied)]
        if not usable[0]:
            return
        before_each()
        expected = client(usable[0][0], requests, self.folder)
        self.assertEqual([None if answer == BROKEN else answer.status for answer in expected],
                         [request.status for request in requests], f"{client.__name__}, directly")
        for way in usable[1]:
            before_each()
            for request, direct, proxied in zip(requests, expected,
                                                client(way, requests, self.folder)):
                with self.subTest(client=client.__name__, way=way, request=repr(request)[:1500]):
                    self.assertEqual(proxied, direct)

    def compare_all(self, draw=traffic.for_application):
        for client in clients.VERSIONS:
            self.compare(client, draw(self.random))

    def writes(self):
        return [traffic.planned(self.random, "POST") for _ in range(2)]

    def test_gunicorn(self):
        self.gunicorn("--workers", 2)
        self.compare_all()

    def test_gunicorn_with_threads(self):
        self.gunicorn("--threads", 8)
        self.compare_all()

    def test_uvicorn(self):
        self.uvicorn()
        self.compare_all()

    def test_node(self):
        self.node("http1")
        self.compare_all()

    def test_node_in_http2(self):
        self.node("h2c", "http", ("http2",))
        self.compare_all()

    def test_node_in_tls(self):
        self.node("tls", "https", ("http2", "http1"))
        self.compare_all()

    def test_nginx(self):
        self.nginx("")
        self.compare_all(traffic.for_files)

    def test_nginx_in_tls(self):
        self.nginx("ssl http2", "https", ("http2", "http1"))
        self.compare_all(traffic.for_files)

    def test_an_upload_that_is_refused_while_it_is_still_coming(self):
        self.nginx("")
        self.compare(clients.curl, [traffic.Request(
            "PUT", "/upload", 413, [("host", "app.test")], [1 << 20] * 4, expects_continue=expects)
            for expects in (False, True)])

    def test_writes_after_a_pause_as_long_as_the_servers_keep_alive(self):
        self.gunicorn("--threads", 8, "--keep-alive", 2)
        requests = self.writes()
        expected = clients.python(self.direct[0], requests, self.folder)
        self.assertNotIn(BROKEN, expected)
        for pause in (0, 2):
            time.sleep(pause)
            for way in self.proxied[::2]:
                self.assertEqual(clients.python(way, requests, self.folder), expected)

    def test_writes_to_a_server_that_is_paused(self):
        def pause():
            self.server.send_signal(signal.SIGSTOP)
            threading.Timer(0.3, self.server.send_signal, [signal.SIGCONT]).start()

        self.node("http1")
        self.compare(clients.curl, self.writes(), pause, self.proxied[:2])

    def compare_after_restarts(self):
        def restart():
            running.stop_server(self.server, self.port)
            if next(asked_while_down):
                for way in self.proxied[:1] * 2:
                    answers = clients.python(way, self.writes()[:1], self.folder)
                    self.assertTrue(answers == [BROKEN] or answers[0].status >= 500, answers)
            self.start_server()

        asked_while_down = itertools.chain([False, False], itertools.repeat(True))
        self.compare(clients.curl, self.writes())
        self.compare(clients.curl, self.writes(), restart, self.proxied[:2])

    def test_writes_just_after_a_restart(self):
        self.node("http1")
        self.compare_after_restarts()

    def test_writes_just_after_a_restart_in_http2(self):
        self.node("h2c", "http", ("http2",))
        self.compare_after_restarts()

    def test_writes_after_an_outage_that_opens_the_breaker(self):
        self.node("http1")
        way, requests = self.proxied[0], self.writes() * 6
        expected = clients.python(self.direct[0], requests, self.folder)
        for _ in range(2):
            running.stop_server(self.server, self.port)
            small = dataclasses.replace(requests[0], body=[1], gap=0)
            refusal = next(answer for answer in clients.python(way, [small] * 40, self.folder)
                           if answer != BROKEN and answer.status == 503)
            self.start_server()
            time.sleep(int(dict(refusal.fields)["retry-after"]))
            self.assertEqual(clients.python(way, requests, self.folder), expected)

    def test_websocket(self):
        messages = ["", "h\u00e9llo", ["in ", "frames"],
                    *(self.random.randbytes(size) for size in traffic.SIZES)]
        self.random.shuffle(messages)

        async def talk(way):
            trust = ssl.create_default_context(cafile=self.pem) if way.scheme == "https" else None
            async with asyncio.timeout(PATIENCE), websockets.connect(
                    way.url.replace("http", "ws"), ssl=trust, subprotocols=["echo"]) as peer:
                heard = [peer.subprotocol, [extension.name for extension in peer.extensions]]
                for message in messages:
                    await peer.send(message)
                    heard.append(await peer.recv())
                await peer.send("bye")
                await peer.wait_closed()
                return [*heard, peer.close_code]

        self.uvicorn()
        expected = asyncio.run(talk(self.direct[0]))
        self.assertEqual(expected[-1], 4001)
        for way in self.proxied[::2]:
            self.assertTrue(asyncio.run(talk(way)) == expected, way)


def follow_orders(requests, context):
    """A gRPC method. It echoes each message, and ends as the call's metadata say."""
    orders = dict(context.invocation_metadata())
    if orders["early"] == "yes":
        context.send_initial_metadata([("greeting", "hello"), ("greeting", "again")])
    context.set_trailing_metadata([("echo-bin", orders["blob-bin"])])
    if orders["compress"] == "yes":
        context.set_compression(grpc.Compression.Gzip)
    yield from requests
    if orders["code"] != "OK":
        context.abort(grpc.StatusCode[orders["code"]], "as planned: 100% d\u00e9j\u00e0 vu")


class Grpc(Differential):
    def call(self, channel, messages, metadata):
        """Each message waits for the echo of the one before."""
        turns = threading.Semaphore(1)

        def in_turn():
            for message in messages:
                turns.acquire()
                yield message

        compression = grpc.Compression.Gzip if ("compress", "yes") in metadata else None
        call = channel.stream_stream("/shop.Stock/Talk")(
            in_turn(), metadata=metadata, timeout=PATIENCE, compression=compression)
        echoes = []
        try:
            for echo in call:
                echoes.append(echo)
                turns.release()
        except grpc.RpcError:
            pass
        turns.release(len(messages) + 1)
        return (call.code().name, call.details(), echoes == messages,
                *([pair for pair in pairs if not pair[0].startswith(clients.NOT_COMPARED)]
                  for pairs in (call.initial_metadata(), call.trailing_metadata())))

    def test_every_status_with_and_without_messages(self):
        handler = grpc.method_handlers_generic_handler(
            "shop.Stock", {"Talk": grpc.stream_stream_rpc_method_handler(follow_orders)})
        server = grpc.server(concurrent.futures.ThreadPoolExecutor(4), [handler])
        self.port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self.addCleanup(lambda: server.stop(0).wait())
        self.start_proxies("h2c")

        codes = [code.name for code in grpc.StatusCode] + ["OK"] * 40
        self.random.shuffle(codes)
        calls = [([self.random.randbytes(size) for size in traffic.some_sizes(self.random, 0)],
                  [("code", code), ("blob-bin", self.random.randbytes(20)),
                   *((name, self.random.choice(["yes", "no"])) for name in ("early", "compress"))])
                 for code in codes]
        options = [("grpc.enable_http_proxy", 0)]
        channels = [
            grpc.insecure_channel(f"127.0.0.1:{self.port}", options),
            grpc.insecure_channel(f"127.0.0.1:{self.proxied[0].port}", options),
            grpc.secure_channel(f"127.0.0.1:{self.proxied[-1].port}",
                                grpc.ssl_channel_credentials(self.pem.read_bytes()), options)]
        expected, *proxied = ([self.call(channel, *call) for call in calls]
                              for channel in map(self.enterContext, channels))
        self.assertEqual([result[0] for result in expected], codes)
        self.assertEqual(proxied, [expected] * 2)


if __name__ == "__main__":
    unittest.main()
