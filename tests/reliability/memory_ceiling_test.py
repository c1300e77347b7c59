"""However its peers stall, the proxy stays within one and a half times its memory ceiling."""

import contextlib
import json
import pathlib
import re
import resource
import select
import signal
import socket
import struct
import subprocess
import unittest

from confined import KIB, MIB, PATIENCE, PROGRAM, Confined

CEILING = 32 * MIB
DATA, HEADERS, RESET, SETTINGS, WINDOW_UPDATE = 0, 1, 3, 4, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
INITIAL_WINDOW_SIZE, DEFAULT_WINDOW, LARGEST_FRAME = 4, 65535, 16 * KIB
# GET and POST http://a/ in HPACK.
GET, POST = b"\x82\x86\x84\x01\x01a", b"\x83\x86\x84\x01\x01a"
ENDLESS = b"HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n"
# The seconds without progress after which a flood has gone as far as it can.
QUIET = 0.3


def frame(kind, payload=b"", stream=0, flags=0):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def narrow_socket():
    """The kernel holds little for it, so that the rest is left to the proxy."""
    made = socket.socket()
    made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * KIB)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 * KIB)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1460)
    made.settimeout(PATIENCE)
    return made


class Http2Client:
    """Opens streams, and sends their bodies as flow control allows. It grants no window."""

    def __init__(self, wire, streams, body_size=0, heeds_settings=True):
        self.wire, self.heeds_settings = wire, heeds_settings
        self.unread, self.answers = b"", []
        self.initial = self.window = DEFAULT_WINDOW
        ids = range(1, 2 * streams, 2)
        self.left, self.credit = dict.fromkeys(ids, body_size), dict.fromkeys(ids, 0)
        head, flags = (POST, END_HEADERS) if body_size else (GET, END_HEADERS | END_STREAM)
        wire.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" +
                     frame(SETTINGS, struct.pack(">HI", INITIAL_WINDOW_SIZE, 0)) +
                     b"".join(frame(HEADERS, head, stream, flags) for stream in ids))

    def fileno(self):
        return self.wire.fileno()

    def step(self):
        self.unread += self.wire.recv(MIB)
        while len(self.unread) >= 9 + (size := int.from_bytes(self.unread[:3])):
            self.take(*struct.unpack(">BBI", self.unread[3:9]), self.unread[9:9 + size])
            self.unread = self.unread[9 + size:]
        while frames := b"".join(self.next_data(stream) for stream in self.left):
            self.wire.sendall(frames)

    def take(self, kind, flags, stream, payload):
        if kind == SETTINGS and not flags and self.heeds_settings:
            settings = dict(struct.iter_unpack(">HI", payload))
            self.initial = settings.get(INITIAL_WINDOW_SIZE, self.initial)
            self.wire.sendall(frame(SETTINGS, flags=ACK))
        elif kind == WINDOW_UPDATE and stream == 0:
            self.window += int.from_bytes(payload)
        elif kind == WINDOW_UPDATE:
            self.credit[stream] += int.from_bytes(payload)
        elif kind in (HEADERS, RESET) and self.left.pop(stream, None) is not None:
            self.answers.append("ok" if kind == HEADERS and payload.startswith(b"\x88") else "lost")

    def next_data(self, stream):
        size = min(LARGEST_FRAME, self.left[stream], self.initial + self.credit[stream],
                   self.window)
        if size <= 0:
            return b""
        self.left[stream] -= size
        self.credit[stream] -= size
        self.window -= size
        return frame(DATA, bytes(size), stream, 0 if self.left[stream] else END_STREAM)


class MemoryCeiling(Confined):
    time_cap = "--cpu=60"

    def setUp(self):
        super().setUp()
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.upstream = self.enterContext(narrow_socket())
        self.upstream.bind(("127.0.0.1", 0))
        self.upstream.listen(4096)

    def start_before_upstream(self, endpoint=None):
        """The path /fine leads to a service that answers, and all else to the test's own socket."""
        self.start(memory=(), limits={"memory": CEILING})
        self.reload(
            listeners={"address": 0, "routes": [{"upstream": "slow", "deadline": "off"},
                                                {"upstream": "app", "prefix": "/fine"}]},
            upstreams={"app": {"endpoints": self.service.server_port},
                       "slow": {"endpoints": endpoint or self.upstream.getsockname()[1],
                                "concurrency": "off", "connect_timeout": "1m"}})

    def reload(self, **changes):
        file = self.folder / "seawall.yaml"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))
        self.proxy.send_signal(signal.SIGHUP)
        self.await_line("reloaded")

    def connect(self, port=None, narrow=False):
        wire = self.enterContext(narrow_socket() if narrow else socket.socket())
        wire.settimeout(PATIENCE)
        wire.connect(("127.0.0.1", port or self.port))
        return wire

    def memory(self, kind):
        """Without the program's code, which the ceiling leaves out too."""
        status = pathlib.Path(f"/proc/{self.proxy.pid}/status").read_text()
        whole, code = (int(re.search(name + r":\s+(\d+)", status)[1]) for name in (kind, "RssFile"))
        return (whole - code) * KIB

    def expect_within_ceiling(self):
        self.assertLess(self.memory("VmHWM"), 1.5 * CEILING)

    def run_until_quiet(self, clients):
        while ready := select.select(clients, [], [], QUIET)[0]:
            for client in ready:
                client.step()

    def answer_endlessly(self, at_least):
        """Every request has reached the upstream before the first gets its answer."""
        poller, wires = select.poll(), {}
        while len(wires) < at_least or select.select([self.upstream], [], [], QUIET)[0]:
            wire = self.enterContext(self.upstream.accept()[0])
            wires[wire.fileno()] = wire
        for wire in wires.values():
            wire.recv(KIB)
            wire.sendall(ENDLESS)
            wire.setblocking(False)
            poller.register(wire, select.POLLOUT)
        while ready := poller.poll(1000 * QUIET):
            for number, _ in ready:
                wires[number].send(bytes(64 * KIB))

    def test_stalled_uploads_hold_up_nobody_and_all_arrive_in_the_end(self):
        self.start_before_upstream()
        first = Http2Client(self.connect(), 10, 400 * KIB)
        tails = {self.enterContext(self.upstream.accept()[0]): b"" for _ in range(10)}
        self.run_until_quiet([first])
        others = [Http2Client(self.connect(), 100, 1000 * MIB) for _ in range(8)]
        self.run_until_quiet([first, *others])
        self.assertEqual([client.answers for client in others], [[]] * 8)
        self.assertEqual(self.ask("/fine").status, 200)
        self.expect_within_ceiling()

        # These began under a large window, and must finish under a small one.
        while len(first.answers) < 10:
            ready = select.select([first, *tails], [], [], PATIENCE)[0]
            self.assertTrue(ready, "the uploads are stuck")
            for wire in ready:
                if wire is first:
                    first.step()
                    continue
                tails[wire] = tails[wire][-8:] + wire.recv(MIB)
                if tails[wire].endswith(b"\r\n0\r\n\r\n"):
                    wire.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        self.assertEqual(first.answers, ["ok"] * 10)

    def test_uploads_whose_clients_ignore_a_smaller_window(self):
        self.start_before_upstream()
        self.run_until_quiet([Http2Client(self.connect(), 100, 1000 * MIB, heeds_settings=False)
                              for _ in range(12)])
        self.expect_within_ceiling()

    def test_unread_downloads_over_http2(self):
        self.start_before_upstream()
        for _ in range(8):
            Http2Client(self.connect(), 100)
        self.answer_endlessly(at_least=400)
        self.expect_within_ceiling()

    def test_unread_downloads_over_http1(self):
        self.start_before_upstream()
        for _ in range(800):
            self.connect(narrow=True).sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
        self.answer_endlessly(at_least=400)
        self.expect_within_ceiling()

    def test_unread_downloads_from_an_http2_upstream(self):
        inner = self.enterContext(subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", PROGRAM, "proxy", "--listen", "0", "--upstream",
             str(self.upstream.getsockname()[1])], stderr=subprocess.PIPE, text=True))
        self.addCleanup(inner.kill)
        line = next(line for line in inner.stderr if "listening on" in line)
        self.start_before_upstream("h2c://" + re.search(r"127.0.0.1:\d+", line)[0])
        for _ in range(4):
            Http2Client(self.connect(), 100)
        self.answer_endlessly(at_least=200)
        self.expect_within_ceiling()

    def test_as_many_downloads_as_are_let_in_and_refusals_that_nobody_reads(self):
        self.start_before_upstream()
        wires = [self.connect() for _ in range(60)]
        for wire in wires:
            with contextlib.suppress(ConnectionError):
                Http2Client(wire, 256)
        self.answer_endlessly(at_least=400)
        self.expect_within_ceiling()

    def start_with_many_routes(self, count, **settings):
        routes = [{"prefix": f"/{number}", "upstream": "app"} for number in range(count)]
        self.start(memory=(), listeners={"address": 0, "routes": routes}, **settings)

    def test_a_scrape_is_not_held_whole_even_if_nobody_reads_it(self):
        self.start_with_many_routes(2000)
        before = self.memory("VmHWM")
        for _ in range(20):
            wire = self.connect(self.admin_port, narrow=True)
            wire.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
            self.assertEqual(wire.recv(12, socket.MSG_WAITALL), b"HTTP/1.1 200")
        text = self.ask("/metrics", port=self.admin_port).body.decode()
        self.assertLess(self.memory("VmHWM") - before, 20 * MIB)
        self.assertEqual(text.count("\nseawall_requests_total{"), 2000 * 6)
        families = re.findall(r"^# TYPE (\w+)", text, re.MULTILINE)
        self.assertEqual(len(families), len(set(families)))

    def test_an_open_stream_does_not_keep_the_configuration_that_it_began_under(self):
        def stream(service):
            service.wfile.write(ENDLESS)
            service.rfile.read()

        def open_stream_and_reload(**changes):
            wire = self.connect()
            wire.sendall(b"GET /1 HTTP/1.1\r\nHost: a\r\n\r\n")
            self.assertEqual(wire.recv(12, socket.MSG_WAITALL), b"HTTP/1.1 200")
            self.reload(**changes)

        self.start_with_many_routes(2000, behave=stream)
        for _ in range(2):
            open_stream_and_reload()
        before = self.memory("VmRSS")
        for number in range(5):
            open_stream_and_reload()
            # A change of limits drains the listener's connections.
            open_stream_and_reload(limits={"head_fields": 100 + number})
        self.eventually(lambda: self.memory("VmRSS") - before < 8 * MIB)


if __name__ == "__main__":
    unittest.main()
