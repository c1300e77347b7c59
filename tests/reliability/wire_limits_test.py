"""Peers offer the proxy several times the memory that it may have, and it goes on serving."""

import contextlib
import itertools
import json
import select
import signal
import socket
import threading
import unittest

from confined import KIB, MIB, PATIENCE, Confined, Service

PLENTY = 256 * MIB
POST = b"POST / HTTP/1.1\r\nHost: a\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
HEADERS, RESET, SETTINGS, PING, CONTINUATION = 1, 3, 4, 6, 9
END_OF_BOTH = 5
# GET http://a/ in HPACK.
GET = b"\x82\x86\x84\x01\x01a"
ONE_AT_A_TIME = {"concurrency": {"limit": 1, "max_wait": "1h"}}


def frame(kind, payload=b"", stream=0, flags=0):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS)


def endless(piece):
    return itertools.repeat(piece * (64 * KIB // len(piece) + 1))


def await_ping(client):
    """Returns once the proxy has dealt with all that was sent to it."""
    with client.makefile("rb") as frames:
        # The first may be answered ahead of what was read with it.
        for _ in range(2):
            client.sendall(frame(PING, bytes(8)))
            kind = None
            while kind != PING:
                head = frames.read(9)
                kind = head[3]
                frames.read(int.from_bytes(head[:3]))


class WireLimits(Confined):
    def setUp(self):
        super().setUp()
        self.crowd_left = threading.Event()
        self.addCleanup(self.crowd_left.set)

    def hold_unless_keyed(self, service):
        """A request keeps its slot of a fixed limit until it is answered, client or none."""
        if "Idempotency-Key" not in service.headers:
            self.crowd_left.wait()
        service.answer()

    def connect(self, port=None):
        address = ("127.0.0.1", port or self.port)
        return self.enterContext(socket.create_connection(address, timeout=PATIENCE))

    def pour(self, start, pieces, port=None):
        """Sends until there is an answer, and returns its status."""
        client, sent = self.connect(port), 0
        client.sendall(start)
        while not select.select([client], [], [], 0)[0]:
            sent += client.send(next(pieces))
            self.assertLess(sent, PLENTY, "nothing was refused")
        return int(client.recv(12, socket.MSG_WAITALL)[9:])

    def status(self):
        return json.loads(self.ask("/status", port=self.admin_port).body)

    def expect_service(self):
        self.crowd_left.set()
        self.eventually(lambda: self.ask(headers={"Idempotency-Key": "k"}).status == 200)

    def test_a_request_that_never_ends(self):
        self.start(lambda service: service.rfile.read() if service.command == "POST"
                   else service.answer())
        for status, start, piece in [
            (414, b"GET /", b"a"),
            (431, POST + b"A: ", b"a"),
            (431, POST, b"A: a\r\n"),
            (431, POST + CHUNKED + b"00001;", b"a"),
            (431, POST + CHUNKED + b"0\r\n", b"A: a\r\n"),
        ]:
            with self.subTest(start=start, piece=piece):
                self.assertEqual(self.pour(start, endless(piece)), status)
        self.expect_service()

    def test_a_response_head_that_never_ends(self):
        def babble(service):
            service.wfile.write(b"HTTP/1.1 200 OK\r\n")
            service.wfile.writelines(endless(b"A: a\r\n"))

        self.start(babble)
        self.assertIn("header_section_size", self.ask().getheader("Proxy-Status"))

    def test_the_largest_heads_cost_no_more_than_their_size(self):
        """At a cost of names times fields, either kind would pass the cap on processor time."""
        upstream = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.start(route={"fallback": {"stale": "1h"}},
                   limits={"head_size": "1MiB", "head_fields": 10_000},
                   upstreams={"app": {"endpoints": upstream.getsockname()[1]}})
        fields = b"".join(b"h%011d: a\r\n" % number for number in range(4900))
        names = b"h0000000zzzz,"
        for more, vary in [(b"Connection: " + names * 60_000 + b"\r\n", b""),
                           (b"grpc-timeout: 9S\r\n" * 4900, names * 60_000)]:
            client = self.connect()
            client.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n" + fields + more + b"\r\n")
            with upstream.accept()[0] as service, service.makefile("rb") as lines:
                head = b"".join(iter(lines.readline, b"\r\n"))
                self.assertEqual(head.count(b"grpc-timeout"), bool(vary))
                service.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n"
                                b"Vary: " + vary + b"\r\n\r\n")
            self.assertEqual(client.recv(12, socket.MSG_WAITALL), b"HTTP/1.1 200")

    def test_a_keyed_request_or_an_order_that_is_too_large(self):
        self.start(route={"idempotency": "on"})
        keyed = POST + b"Idempotency-Key: k\r\n"
        order = b"PUT /upstreams/app/fault HTTP/1.1\r\nHost: localhost\r\n" \
                b"Authorization: Bearer " + b"t" * 16 + b"\r\n"
        for start, port in [(keyed, self.port), (order, self.admin_port)]:
            announced = start + b"Content-Length: %d\r\n\r\n" % (1 << 40)
            self.assertEqual(self.pour(announced, endless(b"a"), port), 413)
            self.assertEqual(self.pour(start + CHUNKED + b"ffffffffff\r\n", endless(b"a"), port),
                             413)
        self.assertEqual(self.ask(headers={"Idempotency-Key": "k" * 256}, body="").status, 400)
        self.assertEqual(self.service.paths, [])
        self.expect_service()

    def test_replies_that_are_too_large_or_too_many_to_keep(self):
        def reply(service):
            service.answer(bytes(128 * MIB if service.path == "/huge" else MIB))

        self.start(reply, {"idempotency": "on", "fallback": {"stale": "1h"}},
                   limits={"stale_size": "8MiB"})
        self.assertEqual({len(self.ask(f"/{number}").body) for number in range(128)}, {MIB})
        for body in [None, ""]:
            self.assertEqual(len(self.ask("/huge", {"Idempotency-Key": "k"}, body).body), 128 * MIB)

    def test_a_reload_that_lowers_the_ceiling_below_what_stale_answers_hold(self):
        self.start(lambda service: service.answer(bytes(MIB)), {"fallback": {"stale": "1h"}},
                   limits={"memory": "64MiB"})
        for number in range(30):
            self.ask(f"/{number}")
        self.eventually(lambda: self.status()["memory_bytes"] > 24 * MIB)
        file = self.folder / "seawall.yaml"
        file.write_text(file.read_text().replace("64MiB", "24MiB"))
        self.proxy.send_signal(signal.SIGHUP)
        self.eventually(lambda: self.status()["memory_bytes"] < 21 * MIB)

    def test_rate_keys_that_are_long_and_all_different(self):
        self.start(route={"rate_limit": {"rate": "1/h", "key_header": "Key", "max_keys": 10_000}})
        client = self.connect()
        answers = self.enterContext(client.makefile("rb"))
        for number in range(2000):
            client.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nKey: %060000d\r\n\r\n" % number)
            self.assertEqual(answers.readline(), b"HTTP/1.1 200 OK\r\n")
            while answers.readline() != b"\r\n":
                pass
            answers.read(len("fine"))

    def test_http2_that_never_ends(self):
        self.start()
        field = b"\x00\x01a\x64" + b"a" * 100
        streams = itertools.count(1, 2)
        for name, start, pieces in [
            ("head", frame(HEADERS, GET, 1), endless(frame(CONTINUATION, field * 100, 1))),
            ("pings, unread", b"", endless(frame(PING, bytes(8)))),
            ("cancelled streams", b"", (frame(HEADERS, GET, stream, END_OF_BOTH) +
                                        frame(RESET, (8).to_bytes(4), stream)
                                        for stream in streams)),
            ("malformed streams", b"", (frame(HEADERS, b"\x82", stream, END_OF_BOTH)
                                        for stream in streams)),
            # Each byte stands for a field of the table, a hundred times its size.
            ("compressed heads", frame(HEADERS, b"\x40" + field[1:], 1, END_OF_BOTH),
             (frame(HEADERS, GET + b"\xbe" * 2000, stream, END_OF_BOTH) for stream in streams)),
        ]:
            with self.subTest(name), contextlib.suppress(ConnectionError):
                client, sent, ending = self.connect(), 0, select.poll()
                ending.register(client, select.POLLRDHUP)
                client.sendall(PREFACE + start)
                while sent < PLENTY and not ending.poll(0):
                    client.sendall(piece := next(pieces))
                    sent += len(piece)
                # This times out unless the proxy has ended the connection.
                while client.recv(MIB):
                    pass
        self.expect_service()

    def expect_shedding(self, crowd):
        self.await_line("at the memory ceiling")
        for client in crowd:
            client.close()
        self.expect_service()

    def flood_with_bodies(self, fields=b"", **settings):
        """Every head is let in before the first body comes, and no body ends."""
        self.start(limits={"replay_size": "1MiB"}, **settings)
        crowd = [self.connect() for _ in range(200)]
        for client in crowd:
            client.sendall(POST + fields + b"Content-Length: %d\r\n\r\n" % MIB)
        for client in crowd:
            client.sendall(bytes(MIB - 1))
        refused = select.select(crowd, [], [], PATIENCE)[0]
        self.assertIn(b"memory_ceiling", refused[0].recv(KIB))
        self.expect_shedding(crowd)

    def test_a_flood_of_bodies_under_a_cap_on_data(self):
        self.flood_with_bodies()

    def test_a_flood_of_bodies_under_a_cap_on_address_space(self):
        self.flood_with_bodies(memory=[f"--as={200 * MIB}", f"--stack={8 * MIB}"])

    def test_a_flood_of_keyed_bodies(self):
        self.flood_with_bodies(b"Idempotency-Key: k\r\n", route={"idempotency": "on"})

    def test_keyed_bodies_on_a_route_without_a_guard_are_not_shed(self):
        self.start(route={"guard": "off", "idempotency": "on"}, limits={"memory": "16MiB"})
        crowd = [self.connect() for _ in range(24)]
        for number, client in enumerate(crowd):
            client.sendall(POST + b"Idempotency-Key: %d\r\nContent-Length: %d\r\n\r\n" % (
                number, MIB) + bytes(MIB - 1))
        self.await_line("at the memory ceiling")
        for client in crowd:
            client.sendall(b"a")
            self.assertEqual(client.recv(12, socket.MSG_WAITALL), b"HTTP/1.1 200")

    def crowd_in(self, count, first=b"", rest=b""):
        """Fills `count` HTTP/2 connections with GETs that have these further fields."""
        crowd = [self.connect() for _ in range(count)]
        for client in crowd:
            client.sendall(PREFACE + frame(HEADERS, GET + first, 1, END_OF_BOTH) + b"".join(
                frame(HEADERS, GET + rest, stream, END_OF_BOTH) for stream in range(3, 512, 2)))
        return crowd

    def test_a_flood_of_large_heads_that_cost_their_sender_nothing(self):
        self.start(self.hold_unless_keyed, ONE_AT_A_TIME)
        # A field of 4,000 bytes enters the table, and each later head names it 15 times.
        crowd = self.crowd_in(16, b"\x40\x01a\x7f\xa1\x1e" + b"a" * 4000, b"\xbe" * 15)
        for client in crowd:
            await_ping(client)
        self.expect_shedding(crowd)

    def test_more_requests_than_the_queue_holds(self):
        self.start(self.hold_unless_keyed, ONE_AT_A_TIME, limits={"memory": "64MiB"})
        crowd = self.crowd_in(20)
        for client in crowd:
            await_ping(client)
        metrics = self.ask("/metrics", port=self.admin_port).body.decode()
        self.assertRegex(metrics, r'reason="bulkhead_full".* %d\n' % (20 * 256 - 4096 - 1))
        for client in crowd:
            client.close()
        self.expect_service()

    def test_more_connections_than_can_even_be_refused(self):
        self.start(self.hold_unless_keyed, limits={"connections": 1})
        crowd = [self.connect()]
        crowd[0].sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
        self.eventually(lambda: self.service.paths)
        self.assertIn(b"connection_ceiling", self.ask().body)
        for _ in range(900):
            crowd.append(client := self.connect())
            with contextlib.suppress(ConnectionError):
                client.sendall(POST + b"A: " + b"a" * 60 * KIB)
        self.assertLessEqual(self.status()["connections"], 1 + 256)
        for client in crowd:
            client.close()
        self.expect_service()

    def test_a_reload_of_a_file_that_is_past_a_limit(self):
        self.start(Service.answer)
        (self.folder / "seawall.yaml").write_text("[" * MIB)
        self.proxy.send_signal(signal.SIGHUP)
        self.assertIn("32 levels", self.await_line("warning"))
        self.expect_service()


if __name__ == "__main__":
    unittest.main()
