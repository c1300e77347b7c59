"""Real gRPC clients and servers, with the real program between them.

Messages are plain bytes, so nothing has to be generated.
"""

import concurrent.futures
import http.client
import os
import queue
import signal
import socket
import threading
import time
import unittest

import grpc

import running

Code = grpc.StatusCode
PATIENCE = 30
NO_LIMITS = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]
# Every retry that a test sees is then the proxy's.
CLIENT_OPTIONS = NO_LIMITS + [("grpc.enable_retries", 0), ("grpc.enable_http_proxy", 0)]


def echo(request, _context):
    return request


def echo_each(requests, _context):
    yield from requests


def fail_with(code, *trailers):
    def fail(_request, context):
        context.set_trailing_metadata(trailers)
        context.abort(code, "as planned")

    return fail


def hang(_request, context):
    over = threading.Event()
    if context.add_callback(over.set):
        over.wait(PATIENCE)
    return b"late"


class Server(grpc.GenericRpcHandler):
    """Has one handler for every method, and keeps the metadata of each call."""

    def __init__(self, behaviour, kind, options, credentials):
        self.calls = []
        self._handler = getattr(grpc, kind + "_rpc_method_handler")(behaviour)
        workers = concurrent.futures.ThreadPoolExecutor(64)
        self._server = grpc.server(workers, [self], options=NO_LIMITS + options)
        if credentials:
            self.port = self._server.add_secure_port("127.0.0.1:0", credentials)
        else:
            self.port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()

    def service(self, handler_call_details):
        self.calls.append(dict(handler_call_details.invocation_metadata))
        return self._handler

    def stop(self):
        self._server.stop(0).wait()


class ProxyTest(unittest.TestCase):
    scheme = "h2c"
    listener_keys = ""
    upstream_keys = ""
    server_credentials = None

    def connect(self, address):
        return grpc.insecure_channel(address, CLIENT_OPTIONS)

    def serve(self, behaviour, kind="unary_unary", options=()):
        server = Server(behaviour, kind, list(options), self.server_credentials)
        self.addCleanup(server.stop)
        return server

    def start(self, *ports, upstream="", route="", more_routes="", limits=""):
        """The settings are the insides of YAML flow maps."""
        endpoints = ", ".join(f"{self.scheme}://127.0.0.1:{port}" for port in ports)
        routes = f"{{upstream: app, {route}}}, {more_routes}"
        self.proxy, self.address = running.start_proxy(
            f"threads: 1\nlimits: {{{limits}}}\n"
            f"listeners: [{{address: 0, {self.listener_keys}routes: [{routes}]}}]\n"
            f"upstreams: {{app: {{endpoints: [{endpoints}], {self.upstream_keys}{upstream}}}}}\n",
            self.addCleanup,
        )
        self.channel = self.connect(self.address)
        self.addCleanup(self.channel.close)

    def call(self, request=b"", kind="unary_unary", method="/shop.Stock/Get", **options):
        options.setdefault("timeout", PATIENCE)
        return getattr(self.channel, kind)(method)(request, **options)

    def failure(self, code, *arguments, **options):
        with self.assertRaises(grpc.RpcError) as caught:
            list(self.call(*arguments, **options))
        self.assertEqual(caught.exception.code(), code, caught.exception.details())
        return caught.exception

    def converse(self, **options):
        """Opens a call that streams both ways. Putting None ends the requests."""
        requests = queue.Queue()
        self.addCleanup(requests.put, None)
        return requests, self.call(iter(requests.get, None), "stream_stream", **options)

    def assert_breaker_opens(self, kind):
        for _ in range(40):
            error = self.failure(Code.UNAVAILABLE, kind=kind)
            if error.details().startswith("breaker_open"):
                self.assertGreater(int(trailer(error, "grpc-retry-pushback-ms")), 0)
                return
        self.fail("the breaker stayed closed")


def trailer(call, name):
    return dict(call.trailing_metadata()).get(name)


class Passing(ProxyTest):
    def test_unary_calls_of_any_size_pass(self):
        self.start(self.serve(echo).port)
        for size in (0, 5, 70_000, 20_000_000):
            message = os.urandom(size)
            self.assertTrue(self.call(message) == message, size)

    def test_a_server_streams(self):
        messages = [os.urandom(10_000) for _ in range(300)]
        self.start(self.serve(lambda *_: iter(messages), "unary_stream").port)
        self.assertTrue(list(self.call(kind="unary_stream")) == messages)

    def test_a_client_streams(self):
        messages = [os.urandom(10_000) for _ in range(300)]
        self.start(self.serve(lambda requests, _: b"".join(requests), "stream_unary").port)
        self.assertTrue(self.call(iter(messages), "stream_unary") == b"".join(messages))

    def test_both_stream_and_each_waits_for_the_other(self):
        self.start(self.serve(echo_each, "stream_stream").port)
        requests, responses = self.converse()
        for number in range(20):
            requests.put(b"%d" % number)
            self.assertEqual(next(responses), b"%d" % number)
        requests.put(None)
        self.assertEqual(list(responses), [])
        self.assertEqual(responses.code(), Code.OK)

    def test_metadata_passes_both_ways(self):
        def annotate(request, context):
            context.send_initial_metadata([("early", "1")])
            context.set_trailing_metadata([("late-bin", b"\x00\xff")])
            return request

        server = self.serve(annotate)
        self.start(server.port)
        sent = {"who": "me", "token-bin": b"\x01\xfe"}
        _, call = self.channel.unary_unary("/a.B/C").with_call(b"", metadata=list(sent.items()))
        self.assertLessEqual(sent.items(), server.calls[0].items())
        self.assertNotIn("content-length", server.calls[0])
        self.assertIn(("early", "1"), call.initial_metadata())
        self.assertEqual(trailer(call, "late-bin"), b"\x00\xff")

    def test_an_error_keeps_its_status_text_and_trailers(self):
        server = self.serve(fail_with(Code.NOT_FOUND, ("sku", "7")))
        self.start(server.port, route="repeatable: true")
        error = self.failure(Code.NOT_FOUND)
        self.assertEqual((error.details(), trailer(error, "sku")), ("as planned", "7"))
        self.assertEqual(len(server.calls), 1)

    def test_a_status_text_may_end_in_a_space(self):
        self.start(self.serve(lambda _, call: call.abort(Code.NOT_FOUND, "no such sku: ")).port)
        self.assertEqual(self.failure(Code.NOT_FOUND).details(), "no such sku:")

    def test_cancelling_reaches_the_server(self):
        cancelled = threading.Event()

        def watch(request, context):
            context.add_callback(cancelled.set)
            yield b"first"
            hang(request, context)

        self.start(self.serve(watch, "unary_stream").port)
        responses = self.call(kind="unary_stream", timeout=None)
        next(responses)
        self.assertFalse(cancelled.is_set())
        responses.cancel()
        self.assertTrue(cancelled.wait(PATIENCE))

    def test_more_calls_run_at_once_than_one_connection_allows(self):
        everyone = threading.Barrier(12)
        options = [("grpc.max_concurrent_streams", 2)]
        server = self.serve(lambda *_: b"%d" % everyone.wait(PATIENCE), options=options)
        self.start(server.port, upstream="retry: off")
        calls = [self.channel.unary_unary("/a.B/C").future(b"") for _ in range(12)]
        self.assertEqual({int(call.result(PATIENCE)) for call in calls}, set(range(12)))

    def test_a_drain_lets_a_stream_finish(self):
        self.start(self.serve(echo_each, "stream_stream").port)
        requests, responses = self.converse()
        requests.put(b"before")
        next(responses)
        self.proxy.send_signal(signal.SIGTERM)
        time.sleep(1.5)
        requests.put(b"after")
        requests.put(None)
        self.assertEqual(list(responses), [b"after"])
        self.channel.close()
        self.assertEqual(self.proxy.wait(PATIENCE), 0)


class PassingOverTls(Passing):
    """One certificate serves every end, and each end insists on it."""

    scheme = "https"

    @classmethod
    def setUpClass(cls):
        pem, key = running.make_identity(running.make_folder(cls.addClassCleanup))
        cls.listener_keys = f"tls: {{certificate: {pem}, key: {key}, client_ca: {pem}}}, "
        cls.upstream_keys = f"tls: {{certificate: {pem}, key: {key}, ca: {pem}}}, "
        pem, key = pem.read_bytes(), key.read_bytes()
        cls.server_credentials = grpc.ssl_server_credentials([(key, pem)], pem, True)
        cls.client_credentials = grpc.ssl_channel_credentials(pem, key, pem)

    def connect(self, address):
        return grpc.secure_channel(address, self.client_credentials, CLIENT_OPTIONS)


class WebSockets(ProxyTest):
    scheme = "https"

    def shake_hands(self):
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        self.addCleanup(connection.close)
        connection.request("GET", "/", headers={"Connection": "Upgrade", "Upgrade": "websocket"})
        return connection.getresponse().status

    def test_a_server_is_not_blamed_for_having_no_http1_but_is_for_being_down(self):
        pem, key = running.make_identity(running.make_folder(self.addCleanup))
        identity = key.read_bytes(), pem.read_bytes()
        self.server_credentials = grpc.ssl_server_credentials([identity])
        server = self.serve(echo)
        breaker = "breaker: {min_calls: 2, failure_rate: 10%, open_for: 1h}"
        self.start(server.port, upstream=f"tls: {{ca: {pem}}}, {breaker}")
        self.assertEqual([self.shake_hands() for _ in range(10)], [501] * 10)
        self.assertEqual(self.call(b"still served"), b"still served")
        server.stop()
        self.assertIn(503, [self.shake_hands() for _ in range(10)])


class Deadlines(ProxyTest):
    def time_told(self, timeout, **settings):
        self.start(self.serve(lambda _, call: b"%f" % call.time_remaining()).port, **settings)
        return float(self.call(timeout=timeout))

    def test_the_server_is_told_the_shorter_of_the_callers_time_and_the_routes(self):
        self.assertTrue(5 < self.time_told(20) <= 20.5)
        self.assertTrue(5 < self.time_told(20, route="deadline: 10s") <= 10)
        self.assertTrue(5 < self.time_told(None, upstream="deadline: 10s") <= 10)

    def test_the_default_deadline_does_not_shorten_what_the_server_is_told(self):
        self.assertTrue(3000 < self.time_told(3600) < 3700)
        self.assertGreater(self.time_told(None), 1e6)

    def test_a_deadline_that_is_set_to_its_default_counts_as_set(self):
        self.assertTrue(5 < self.time_told(3600, upstream="deadline: 30s") <= 30)

    def test_a_quiet_stream_has_its_routes_idle_time(self):
        brief = "{prefix: /a.B/Brief, upstream: app, stream_idle_timeout: 900ms}"
        server = self.serve(echo_each, "stream_stream")
        self.start(server.port, more_routes=brief, limits="idle_timeout: 400ms")
        requests, responses = self.converse()
        requests.put(b"first")
        next(responses)
        _, cut = self.converse(method="/a.B/Brief")
        self.assertNotEqual(cut.code(), Code.OK)
        requests.put(b"second")
        self.assertEqual(next(responses), b"second")

    def test_a_silent_server_exceeds_the_deadline(self):
        self.start(self.serve(hang).port, route="deadline: 200ms")
        self.failure(Code.DEADLINE_EXCEEDED, timeout=None)

    def test_the_deadline_covers_a_whole_stream(self):
        self.start(self.serve(echo_each, "stream_stream").port, route="deadline: 1500ms")
        requests, responses = self.converse(timeout=None)
        requests.put(b"first")
        self.assertEqual(next(responses), b"first")
        self.assertEqual(responses.code(), Code.DEADLINE_EXCEEDED)


class Protection(ProxyTest):
    def test_only_a_method_that_is_declared_repeatable_is_retried(self):
        server = self.serve(fail_with(Code.UNAVAILABLE))
        self.start(
            server.port, more_routes="{prefix: /shop.Stock/Get, upstream: app, repeatable: true}"
        )
        self.failure(Code.UNAVAILABLE, method="/shop.Stock/Take")
        self.assertEqual(len(server.calls), 1)
        error = self.failure(Code.UNAVAILABLE)
        self.assertEqual([call["seawall-attempt"] for call in server.calls[1:]], ["1", "2", "3"])
        self.assertEqual(trailer(error, "grpc-retry-pushback-ms"), "-1")

    def test_pushback_sets_the_wait_or_forbids_a_retry(self):
        times = []

        def busy_once(request, context):
            times.append(time.monotonic())
            if len(times) % 2 == 1:
                pushback = ("grpc-retry-pushback-ms", request.decode())
                fail_with(Code.UNAVAILABLE, pushback)(request, context)
            return b"done"

        self.start(self.serve(busy_once).port, route="repeatable: true")
        self.assertEqual(self.call(b"400"), b"done")
        self.assertGreaterEqual(times[1] - times[0], 0.4)
        self.failure(Code.UNAVAILABLE, b"-1")
        self.assertEqual(len(times), 3)

    def test_a_slow_call_is_hedged(self):
        server = self.serve(lambda *call: hang(*call) if len(server.calls) == 1 else b"quick")
        self.start(server.port, upstream="hedge: {after: 300ms}", route="repeatable: true")
        self.assertEqual(self.call(), b"quick")

    def test_a_status_in_the_head_opens_the_breaker(self):
        server = self.serve(fail_with(Code.UNAVAILABLE))
        self.start(server.port, upstream="breaker: {min_calls: 5, open_for: 1min}")
        self.assert_breaker_opens("unary_unary")

    def test_a_status_after_a_message_opens_the_breaker_and_is_not_retried(self):
        def falter(request, context):
            yield b"first"
            fail_with(Code.UNAVAILABLE)(request, context)

        server = self.serve(falter, "unary_stream")
        breaker = "breaker: {min_calls: 5, open_for: 1min}"
        self.start(server.port, upstream=breaker, route="repeatable: true")
        self.assert_breaker_opens("unary_stream")
        self.assertEqual({call["seawall-attempt"] for call in server.calls}, {"1"})

    def test_a_status_long_after_the_headers_opens_the_breaker(self):
        def fail_late(request, context):
            context.send_initial_metadata([("begun", "yes")])
            time.sleep(1.2)
            fail_with(Code.UNAVAILABLE)(request, context)

        self.start(self.serve(fail_late).port, upstream="breaker: {min_calls: 2, open_for: 1min}")
        method = self.channel.unary_unary("/a.B/C")
        for call in [method.future(b"") for _ in range(2)]:
            self.assertEqual(call.code(), Code.UNAVAILABLE)
        self.assertRegex(method.future(b"").details(), "^breaker_open")

    def test_an_open_stream_holds_its_place_in_a_bulkhead(self):
        self.start(self.serve(echo_each, "stream_stream").port, upstream="concurrency: {limit: 1}")
        requests, responses = self.converse()
        requests.put(b"first")
        next(responses)
        time.sleep(1.2)
        error = self.failure(Code.UNAVAILABLE)
        self.assertRegex(error.details(), "^bulkhead_full: ")
        self.assertEqual(trailer(error, "seawall-outcome"), "not-sent")

    def test_a_rate_limit_says_when_to_come_back(self):
        self.start(self.serve(echo).port, route="rate_limit: {rate: 1/min, burst: 1}")
        self.call()
        error = self.failure(Code.RESOURCE_EXHAUSTED)
        self.assertTrue(0 < int(trailer(error, "grpc-retry-pushback-ms")) <= 60_000)

    def test_a_method_with_no_route_is_unimplemented(self):
        self.start(self.serve(echo).port, route="prefix: /shop.Stock")
        self.assertRegex(self.failure(Code.UNIMPLEMENTED, method="/a.B/C").details(), "^no_route")

    def test_an_address_without_h2c_is_named_as_the_cause(self):
        self.scheme = "http"
        self.start(self.serve(echo).port)
        self.assertIn("needs h2c://", self.failure(Code.INTERNAL).details())

    def test_any_call_passes_over_a_dead_replica(self):
        with socket.socket() as dead:
            dead.bind(("127.0.0.1", 0))
            self.start(dead.getsockname()[1], self.serve(echo).port)
            for _ in range(10):
                self.assertEqual(self.call(b"once"), b"once")

    def test_a_server_that_stops_in_mid_stream_is_unavailable(self):
        server = self.serve(echo_each, "stream_stream")
        self.start(server.port)
        requests, responses = self.converse()
        requests.put(b"first")
        next(responses)
        server.stop()
        self.assertEqual(responses.code(), Code.UNAVAILABLE)

    def test_a_call_with_an_idempotency_key_runs_once(self):
        def take(request, context):
            return os.urandom(8) if request else fail_with(Code.NOT_FOUND)(request, context)

        server = self.serve(take)
        self.start(server.port, route="idempotency: on")
        answers = {self.call(b"a", metadata=[("idempotency-key", "a")]) for _ in range(3)}
        for _ in range(3):
            self.failure(Code.NOT_FOUND, metadata=[("idempotency-key", "b")])
        self.assertEqual((len(answers), len(server.calls)), (1, 2))

    def test_a_status_in_trailers_counts_for_a_key_as_one_in_headers_does(self):
        for code, route in ((Code.UNAVAILABLE, "{upstream_deduplicates: true}"),
                            (Code.ABORTED, "{upstream_deduplicates: true}"),
                            (Code.UNAUTHENTICATED, "on")):
            def fail_late_once(request, context):
                context.send_initial_metadata([("begun", "yes")])
                return request if len(server.calls) > 1 else fail_with(code)(request, context)

            server = self.serve(fail_late_once)
            self.start(server.port, route="idempotency: " + route)
            self.failure(code, metadata=[("idempotency-key", "a")])
            self.assertEqual(self.call(metadata=[("idempotency-key", "a")]), b"")

    def test_resource_exhausted_frees_a_key_only_with_a_pushback(self):
        for trailers, calls in (((), 1), ((("grpc-retry-pushback-ms", "5"),), 2)):
            server = self.serve(fail_with(Code.RESOURCE_EXHAUSTED, *trailers))
            self.start(server.port, route="idempotency: on")
            for _ in range(2):
                self.failure(Code.RESOURCE_EXHAUSTED, metadata=[("idempotency-key", "a")])
            self.assertEqual(len(server.calls), calls)

    def test_a_relayed_refusal_does_not_free_a_key(self):
        server = self.serve(fail_with(Code.RESOURCE_EXHAUSTED, ("seawall-outcome", "not-sent")))
        self.start(server.port, route="idempotency: on")
        for code in (Code.RESOURCE_EXHAUSTED, Code.ABORTED):
            error = self.failure(code, metadata=[("idempotency-key", "a")])
            self.assertEqual(trailer(error, "seawall-outcome"), "unknown")
        self.assertEqual(len(server.calls), 1)

    def test_the_refusal_of_a_proxy_below_frees_a_key(self):
        self.start(self.serve(echo).port, upstream="breaker: {force: open}")
        self.start(self.address.split(":")[1], route="idempotency: on")
        for _ in range(2):
            error = self.failure(Code.UNAVAILABLE, metadata=[("idempotency-key", "a")])
            self.assertEqual(trailer(error, "seawall-outcome"), "not-sent")

    def test_a_reply_that_was_too_large_to_keep_is_not_replayed_as_an_empty_success(self):
        server = self.serve(lambda *_: bytes(2000))
        self.start(server.port, route="idempotency: {body_size: 1KiB}")
        self.assertEqual(len(self.call(metadata=[("idempotency-key", "a")])), 2000)
        while (error := self.call_again()).code() == Code.ABORTED:
            pass
        self.assertEqual((error.code(), len(server.calls)), (Code.DATA_LOSS, 1))

    def call_again(self):
        with self.assertRaises(grpc.RpcError) as caught:
            self.call(metadata=[("idempotency-key", "a")])
        return caught.exception


if __name__ == "__main__":
    unittest.main()
