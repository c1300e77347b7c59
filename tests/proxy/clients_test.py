"""Who the proxy takes for the client, and which route a request gets, in the real program.

127.0.0.1 plays a front proxy, and other loopback addresses play strangers.
"""

import collections
import http.client
import http.server
import json
import os
import socket
import ssl
import struct
import subprocess
import threading
import time
import unittest

import running

PATIENCE = 30
ONE_EACH = "rate_limit: {rate: 1/d, key: client_address}"
TRUSTING = "trusted_peers: [127.0.0.1, 127.0.0.10], "
Answer = collections.namedtuple("Answer", "status seen")


class Echo(http.server.BaseHTTPRequestHandler):
    """Answers with the request's headers. /hold waits to be released."""

    wbufsize = -1  # One write, so that a client which has seen the status has been sent it all.

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/hold":
            self.server.holding.set()
            self.server.released.wait(PATIENCE)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(json.dumps({k.lower(): v for k, v in self.headers.items()}).encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


def start_echo(add_cleanup):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo)
    server.status, server.holding, server.released = 200, threading.Event(), threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    add_cleanup(server.server_close)
    add_cleanup(server.shutdown)
    add_cleanup(server.released.set)
    return server


def connect(port, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", port), PATIENCE, (source, 0))


def ask(connection, *lines, request="GET /", before=b"", body=""):
    """Closes the connection. The status is None if the other end did so first."""
    head = [f"{request} HTTP/1.1", "Host: shop", *lines]
    head += [f"Content-Length: {len(body)}"] if body else []
    with connection, http.client.HTTPResponse(connection) as response:
        try:
            connection.sendall(before + "\r\n".join([*head, "", body]).encode())
            response.begin()
        except ConnectionError:
            return Answer(None, {})
        text = response.read()
        return Answer(response.status, json.loads(text) if text.startswith(b"{") else {})


def version_1(source):
    return f"PROXY TCP4 {source} 127.0.0.1 4711 80\r\n".encode()


def version_2(source, extension=b"", command=0x21):
    rest = socket.inet_aton(source) + socket.inet_aton("127.0.0.1") + struct.pack("!HH", 4711, 80)
    rest += struct.pack("!BH", 4, len(extension)) + extension
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", command, 0x11, len(rest)) + rest


class ProxyTest(unittest.TestCase):
    def start(self, listener="", routes=("",), top=""):
        self.application = start_echo(self.addCleanup)
        listed = ", ".join(f"{{upstream: app, {route}}}" for route in routes)
        self.proxy, address = running.start_proxy(
            f"listeners: [{{address: 0, {listener} routes: [{listed}]}}]\n{top}\n"
            f"upstreams: {{app: {{endpoints: [{self.application.server_port}]}}}}\n",
            self.addCleanup,
        )
        self.port = int(address.split(":")[1])

    def ask(self, *lines, source="127.0.0.1", **more):
        return ask(connect(self.port, source), *lines, **more)


class ForwardedAddresses(ProxyTest):
    def test_each_client_has_one_allowance_whatever_it_forges(self):
        self.start(TRUSTING + "client_address_header: X-Forwarded-For,", [ONE_EACH])
        self.assertEqual(self.ask("X-Forwarded-For: 127.1.1.1").status, 200)
        self.assertEqual(self.ask("X-Forwarded-For: 127.2.2.2").status, 200)
        forged = ["Forwarded: for=127.8.8.8", "X-Forwarded-For: 127.9.9.9"]
        self.assertEqual(self.ask(*forged, "X-Forwarded-For: 127.1.1.1, 127.0.0.10").status, 429)
        self.assertEqual(self.ask(*forged, source="127.2.2.2").status, 429)

    def test_only_the_named_header_is_read(self):
        self.start(TRUSTING + "client_address_header: Forwarded,", [ONE_EACH])
        statuses = [self.ask("Forwarded: for=127.1.1.1", f"X-Forwarded-For: 127.9.9.{n}").status
                    for n in (1, 2)]
        self.assertEqual(statuses, [200, 429])

    def test_loopback_is_not_believed_unless_it_is_listed(self):
        self.start("", [ONE_EACH])
        statuses = [self.ask(f"X-Forwarded-For: 127.9.9.{n}").status for n in (1, 2)]
        self.assertEqual(statuses, [200, 429])

    def test_each_client_has_a_bulkhead(self):
        self.start(TRUSTING + "client_address_header: X-Real-IP,",
                   ["concurrency: {per_key: 1, key: client_address, queue: 0}"])
        with connect(self.port) as held:
            held.sendall(b"GET /hold HTTP/1.1\r\nHost: shop\r\nX-Real-IP: 127.1.1.1\r\n\r\n")
            self.assertTrue(self.application.holding.wait(PATIENCE))
            self.assertEqual(self.ask("X-Real-IP: 127.1.1.1").status, 503)
            self.assertEqual(self.ask("X-Real-IP: 127.2.2.2").status, 200)
            self.application.released.set()
            self.assertEqual(held.recv(12, socket.MSG_WAITALL), b"HTTP/1.1 200")

    def test_the_access_log_names_the_client_and_the_peer(self):
        log = running.make_folder(self.addCleanup) / "access.log"
        self.start(TRUSTING, top=f"access_log: {log}\nthreads: 1")
        self.ask("X-Forwarded-For: 127.1.1.1")
        self.ask("X-Forwarded-For: 127.1.1.1", source="127.2.2.2")
        self.proxy.terminate()
        self.proxy.wait(PATIENCE)
        lines = [json.loads(line) for line in log.read_text().splitlines()]
        self.assertEqual([(line["client"], line.get("peer")) for line in lines],
                         [("127.1.1.1", "127.0.0.1"), ("127.2.2.2", None)])


class ProxyProtocol(ProxyTest):
    LISTENER = TRUSTING + "proxy_protocol: on,"

    def test_both_versions_name_the_client(self):
        self.start(self.LISTENER, [ONE_EACH])
        answer = self.ask(before=version_1("127.1.1.1"))
        self.assertEqual(answer.seen["x-forwarded-for"], "127.1.1.1")
        self.assertEqual(self.ask(before=version_2("127.1.1.1")).status, 429)
        self.assertEqual(self.ask(before=version_2("127.2.2.2", bytes(65_000))).status, 200)

    def test_the_trust_in_the_balancer_does_not_pass_to_its_clients(self):
        self.start(self.LISTENER)
        for header, granted in [(version_1("127.1.1.1"), "critical"),
                                (b"PROXY UNKNOWN\r\n", "critical"),
                                (version_2("127.0.0.10", command=0x20), "critical"),
                                (version_2("127.0.0.10"), "critical_plus")]:
            seen = self.ask("Seawall-Criticality: critical_plus", before=header).seen
            self.assertEqual(seen["seawall-criticality"], granted, header)

    def test_a_header_that_comes_byte_by_byte_may_be_followed_by_tls(self):
        pem, key = running.make_identity(running.make_folder(self.addCleanup))
        self.start(self.LISTENER + f" tls: {{certificate: {pem}, key: {key}}},")
        for header in (version_1("127.1.1.1"), version_2("127.1.1.1", b"padding")):
            connection = connect(self.port)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for byte in header:
                connection.sendall(bytes([byte]))
            context = ssl.create_default_context(cafile=pem)
            seen = ask(context.wrap_socket(connection, server_hostname="127.0.0.1")).seen
            self.assertEqual(seen["x-forwarded-for"], "127.1.1.1")

    def test_a_stranger_or_a_missing_header_is_cut_off(self):
        self.start(self.LISTENER)
        self.assertIsNone(self.ask(before=version_1("127.1.1.1"), source="127.2.2.2").status)
        self.assertIsNone(self.ask().status)

    def test_a_header_is_not_taken_where_none_is_expected(self):
        self.start(TRUSTING)
        self.assertEqual(self.ask(before=version_1("127.1.1.1")).status, 400)

    def test_a_header_that_never_ends_is_cut_off(self):
        self.start(self.LISTENER, top="limits: {head_timeout: 100ms}")
        with connect(self.port) as connection:
            connection.sendall(version_2("127.1.1.1", bytes(9))[:-1])
            self.assertEqual(connection.recv(1), b"")


class RequestStart(ProxyTest):
    def setUp(self):
        self.start(TRUSTING, ["deadline: 1h"], top="threads: 1")

    def minutes_left(self, age_minutes, *lines, **more):
        start = time.time() - 60 * age_minutes
        answer = self.ask(f"X-Request-Start: t={start:.3f}", *lines, **more)
        left = answer.seen.get("seawall-timeout-ms")
        return round(int(left) / 60_000) if left else answer.status

    def test_the_wait_comes_off_the_routes_deadline_and_the_callers(self):
        self.assertEqual(self.minutes_left(0), 60)
        self.assertEqual(self.minutes_left(10), 50)
        self.assertEqual(self.minutes_left(10, request="POST /", body="a"), 50)
        self.assertEqual(self.minutes_left(10, "Seawall-Timeout-Ms: 1800000"), 20)
        self.assertEqual(self.minutes_left(61), 504)

    def test_a_clock_that_is_behind_costs_nothing(self):
        self.assertEqual([self.minutes_left(age) for age in (600, 610)], [60, 50])

    def test_the_header_can_be_another_or_none(self):
        for name, left in [("off", 60), ("X-Queue-Start", 40)]:
            self.start(TRUSTING + f"request_start_header: {name},", ["deadline: 1h"],
                       top="threads: 1")
            self.minutes_left(0, f"X-Queue-Start: t={time.time():.3f}")
            self.assertEqual(self.minutes_left(10, f"X-Queue-Start: t={time.time() - 1200:.3f}"),
                             left)

    def test_a_stranger_is_not_believed(self):
        self.assertEqual([self.minutes_left(age, source="127.2.2.2") for age in (0, 61)], [60, 60])

    def test_time_that_an_upload_or_an_earlier_seawall_took_is_not_charged(self):
        self.minutes_left(0)
        self.assertEqual(self.minutes_left(10, request="POST /", body="a" * 20_000), 60)
        sent_on = ["Seawall-Attempt-Id: 1", "Seawall-Timeout-Ms: 1800000"]
        self.assertEqual(self.minutes_left(10, *sent_on), 30)


class Routes(ProxyTest):
    def test_a_limit_covers_one_method_of_a_wildcard_path_unless_a_header_says_otherwise(self):
        export = "prefix: /users/*/export, method: POST, "
        self.start("", ["", export + "rate_limit: {rate: 1/d}",
                        export + "header: {name: X-Tier, value: gold}"])
        self.assertEqual(self.ask(request="POST /users/1/export").status, 200)
        self.assertEqual(self.ask(request="POST /users/2/x/../%65xport").status, 429)
        self.assertEqual(self.ask(request="POST /users/a%2Fb/export;c").status, 400)
        self.assertEqual(self.ask(request="GET /users/2/export").status, 200)
        self.assertEqual(self.ask("x-tier: gold", request="POST /users/2/export").status, 200)

    def test_a_write_on_one_route_outdates_the_stale_answer_of_another(self):
        self.start("", ["", "method: GET, retry: off, fallback: {stale: 1h}"])
        for method, upstream_status, status in [("GET", 200, 200), ("GET", 500, 200),
                                                ("PUT", 200, 200), ("GET", 500, 500)]:
            self.application.status = upstream_status
            self.assertEqual(self.ask(request=f"{method} /item").status, status)

    def test_a_simulated_call_takes_the_route_that_a_real_one_would(self):
        folder = running.make_folder(self.addCleanup)
        (folder / "seawall.yaml").write_text("""
            listeners:
              address: 8080
              routes:
                - {upstream: app}
                - {upstream: app, header: {name: X-Job}, rate_limit: {rate: 1/d}}
                - {upstream: app, prefix: /users/*/export, method: POST, rate_limit: {rate: 1/d}}
            upstreams: {app: {endpoints: [9000]}}""")
        for method, status in [("GET", 0), ("POST", 1)]:
            (folder / "scenario.yaml").write_text(f"""
                duration: 2s
                services: {{app: {{work: 1ms}}}}
                load: {{to: app, rate: 200/s, method: {method}, path: /users/7/export}}
                hypothesis: {{success: 99%}}
                variants: {{guarded: {{seawall: seawall.yaml}}}}""")
            run = subprocess.run([os.environ["SEAWALL_PROGRAM"], "simulate", "scenario.yaml"],
                                 cwd=folder, capture_output=True, text=True)
            self.assertEqual(run.returncode, status, run)
            self.assertIn("matches on a header", run.stdout + run.stderr)


if __name__ == "__main__":
    unittest.main()
