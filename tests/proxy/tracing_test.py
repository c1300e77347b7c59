"""The program's spans, decoded by protobuf's library from OpenTelemetry's own definitions."""

import base64
import concurrent.futures
import gzip
import http.client
import http.server
import importlib
import json
import os
import pathlib
import queue
import ssl
import subprocess
import sys
import threading
import unittest
import unittest.mock

import grpc
from google.protobuf import json_format

import running

PATIENCE = 30
SKIPPED = 77
TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
PARENT = {"traceparent": f"00-{TRACE}-{CALLER}-01"}
SERVER, CLIENT, ERROR = 2, 3, 2


def find_definitions():
    """The folder of conda-forge's proto-opentelemetry-proto, beside a folder on PATH."""
    folders = (pathlib.Path(each).parent / "share/opentelemetry/opentelemetry-proto"
               for each in os.get_exec_path())
    return next((folder for folder in folders if folder.is_dir()), None)


def setUpModule():
    global ExportRequest
    definitions, compiled = find_definitions(), running.make_folder(unittest.addModuleCleanup)
    subprocess.run(["protoc", "--experimental_allow_proto3_optional", f"-I{definitions}",
                    f"--python_out={compiled}", *definitions.rglob("*.proto")], check=True)
    sys.path.insert(0, str(compiled))
    ExportRequest = importlib.import_module(
        "opentelemetry.proto.collector.trace.v1.trace_service_pb2").ExportTraceServiceRequest


def decode(headers, body):
    if headers["Content-Encoding"] == "gzip":
        body = gzip.decompress(body)
    if headers["Content-Type"] == "application/x-protobuf":
        return ExportRequest.FromString(body)

    def with_base64_ids(fields):  # OTLP's one departure from protobuf's JSON.
        return {name: base64.b64encode(bytes.fromhex(value)).decode() if name.endswith("Id")
                else value for name, value in fields.items()}

    return json_format.ParseDict(json.loads(body, object_hook=with_base64_ids), ExportRequest())


def attributes(message):
    keys = [each.key for each in message.attributes]
    assert len(keys) == len(set(keys)), f"OTLP forbids a repeated key: {keys}"
    return {each.key: getattr(each.value, each.value.WhichOneof("value"))
            for each in message.attributes}


class Tracing(unittest.TestCase):
    def serve(self, answer, context=None):
        """`answer` takes the request, and returns a status and headers."""
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers = answer(self)
                self.send_response(status)
                for name, value in (headers | {"Content-Length": "0"}).items():
                    self.send_header(name, value)
                self.end_headers()

            do_POST = do_BREW = do_GET

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *_: None
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server.server_port

    def setUp(self):
        self.folder = running.make_folder(self.addCleanup)
        self.spans, self.received, self.exports = queue.Queue(), queue.Queue(), []
        self.released = threading.Event()
        self.answers, self.collector_answers = [], []
        self.upstream = self.serve(self.application)
        self.collector = self.serve(self.collect)
        self.addCleanup(self.released.set)

    def follow(self, script):
        answer = script.pop(0) if script else 200
        if answer == "hold":
            self.released.wait(PATIENCE)
            return 200
        return answer

    def application(self, request):
        self.received.put(request.headers)
        return self.follow(self.answers), {}

    def collect(self, request):
        self.exports.append(request)
        status = self.follow(self.collector_answers)
        if status == 200:
            for batch in decode(request.headers, request.body).resource_spans:
                self.resource = attributes(batch.resource)
                for span in batch.scope_spans[0].spans:
                    self.spans.put(span)
        return status, {}

    def start(self, route=None, upstream=None, top=None, **variables):
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.collector}",
                     "OTEL_BSP_SCHEDULE_DELAY": "1", "no_proxy": "*"} | variables
        configuration = {
            "listeners": {"address": 0, "routes": {"upstream": "app"} | (route or {})},
            "upstreams": {"app": {"endpoints": f"127.0.0.1:{self.upstream}"} | (upstream or {})}}
        with unittest.mock.patch.dict(os.environ, variables):
            self.proxy, self.address = running.start_proxy(
                json.dumps(configuration | (top or {})), self.addCleanup)

    def send(self, path="/items/7", headers=None, method="GET"):
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        self.addCleanup(connection.close)
        connection.request(method, path, headers=headers or {})
        return connection

    def ask(self, *arguments, **more):
        return self.send(*arguments, **more).getresponse().status

    def next_request(self):
        """The span of the next request that ends, and those of its attempts."""
        attempts = []
        while (span := self.spans.get(timeout=PATIENCE)).kind == CLIENT:
            attempts.append(span)
        self.assertEqual(span.kind, SERVER)
        for attempt in attempts:
            self.assertEqual((attempt.trace_id, attempt.parent_span_id),
                             (span.trace_id, span.span_id))
            times = [span.start_time_unix_nano, attempt.start_time_unix_nano,
                     attempt.end_time_unix_nano, span.end_time_unix_nano]
            self.assertEqual(times, sorted(times))
        return span, sorted(attempts, key=lambda each: each.start_time_unix_nano)

    def assert_has(self, span, wanted):
        has = attributes(span)
        self.assertEqual({key: has.get(key) for key in wanted}, wanted)

    def stop(self):
        self.proxy.terminate()
        return self.proxy.stderr.read()

    def check_a_retried_request(self):
        self.answers = [503]
        headers = PARENT | {"tracestate": "a=1", "User-Agent": b"caf\xc3\xa9 \xff\"\\"}
        self.assertEqual(self.ask("/items/7?token=secret", headers), 200)
        span, (first, second) = self.next_request()
        self.assertEqual((span.trace_id.hex(), span.parent_span_id.hex(), span.trace_state),
                         (TRACE, CALLER, "a=1"))
        self.assertEqual([each.status.code for each in (span, first, second)], [0, ERROR, 0])
        self.assert_has(span, {
            "http.request.method": "GET", "url.path": "/items/7", "url.scheme": "http",
            "http.response.status_code": 200, "seawall.retries": 1, "seawall.upstream": "app",
            "user_agent.original": "caf\u00e9 \"\\", "client.address": "127.0.0.1"})
        self.assert_has(first, {
            "url.full": f"http://127.0.0.1:{self.upstream}/items/7", "server.address": "127.0.0.1",
            "server.port": self.upstream, "http.response.status_code": 503, "error.type": "503",
            "http.request.resend_count": None})
        self.assert_has(second, {"http.request.resend_count": 1, "seawall.attempt.kind": "retry"})
        for attempt in (first, second):
            sent = self.received.get_nowait()
            self.assertEqual((sent.get_all("traceparent"), sent["tracestate"]),
                             ([f"00-{TRACE}-{attempt.span_id.hex()}-01"], "a=1"))
        self.assertNotIn("secret", str([span, first, second]))

    def test_a_retried_request_in_protobuf(self):
        self.start(OTEL_SERVICE_NAME="shop", OTEL_EXPORTER_OTLP_HEADERS="x-key=a%20b")
        self.check_a_retried_request()
        export = self.exports[0]
        self.assertEqual((export.path, export.headers["x-key"]), ("/v1/traces", "a b"))
        self.assertEqual(self.resource, {"service.name": "shop"})

    def test_a_retried_request_in_json_with_gzip_over_tls(self):
        pem, key = running.make_identity(self.folder)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
        context.load_cert_chain(pem, key)
        context.verify_mode = ssl.CERT_REQUIRED
        self.start(**{"OTEL_EXPORTER_OTLP_" + name: str(value) for name, value in {
            "TRACES_ENDPOINT": f"https://127.0.0.1:{self.serve(self.collect, context)}/in",
            "PROTOCOL": "http/json", "COMPRESSION": "gzip", "CERTIFICATE": pem,
            "CLIENT_CERTIFICATE": pem, "CLIENT_KEY": key}.items()})
        self.check_a_retried_request()
        export = self.exports[0]
        self.assertEqual(
            (export.path, export.headers["Content-Type"], export.headers["Content-Encoding"]),
            ("/in", "application/json", "gzip"))

    def test_spans_are_named_by_the_learned_template_and_never_by_the_path(self):
        self.start()
        names = []
        for item in range(100):
            self.ask(f"/items/{item}")
            names.append(self.next_request()[0].name)
        self.assertLessEqual(set(names), {"GET", "GET /items/{}"})
        self.assertEqual(names[-1], "GET /items/{}")
        self.ask("/pot", method="BREW")
        span, _ = self.next_request()
        self.assertEqual(span.name, "HTTP")
        self.assert_has(span, {"http.request.method": "_OTHER",
                               "http.request.method_original": "BREW"})

    def test_a_hedge_that_wins_leaves_no_error(self):
        self.start({"hedge": {"after": "300ms"}})
        self.answers = ["hold"]
        self.assertEqual(self.ask(), 200)
        span, (first, second) = self.next_request()
        self.assert_has(span, {"seawall.hedges": 1, "seawall.retries": 0})
        self.assert_has(first, {"seawall.outcome": "cancelled", "error.type": None})
        self.assert_has(second, {"seawall.attempt.kind": "hedge", "seawall.outcome": "success"})

    def test_a_refusal_has_its_reason_and_its_time_in_the_queue(self):
        self.start(upstream={"concurrency": {"limit": 1, "max_wait": "100ms"}})
        self.answers = ["hold"]
        holder = self.send()
        self.received.get(timeout=PATIENCE)
        self.assertEqual(self.ask(), 503)
        span, attempts = self.next_request()
        self.assertEqual((attempts, span.status.code), ([], ERROR))
        self.assert_has(span, {"seawall.reason": "bulkhead_full", "seawall.attempts": 0})
        self.assertGreaterEqual(attributes(span)["seawall.queued_ms"], 100)
        holder.close()
        self.assert_has(self.next_request()[0], {"seawall.cut_by": "client", "error.type": None})

    def test_a_fallback_is_named_with_what_it_hides(self):
        self.start({"fallback": {"body": "[]"}}, {"breaker": {"force": "open"}})
        self.assertEqual(self.ask(), 200)
        self.assert_has(self.next_request()[0], {
            "seawall.fallback": "static", "seawall.reason": "breaker_open", "error.type": None})

    def test_the_attempt_of_a_keyed_request_may_outlast_the_request(self):
        self.start({"idempotency": {}, "deadline": "2s"},
                   top={"store": f"sqlite:{self.folder}/keys.db"})
        self.answers = ["hold"]
        self.assertEqual(self.ask(headers={"Idempotency-Key": "k"}, method="POST"), 504)
        span, attempts = self.next_request()
        self.assertEqual(attempts, [])
        self.released.set()
        attempt = self.spans.get(timeout=PATIENCE)
        self.assertEqual(attempt.parent_span_id, span.span_id)
        self.assert_has(attempt, {"http.response.status_code": 200})

    def test_a_query_for_a_keys_status_is_a_get_and_no_retry(self):
        self.start({"idempotency": {"status_query": "/status/{key}"}},
                   top={"store": f"sqlite:{self.folder}/keys.db"})
        for key in range(12):
            self.answers = [502]
            self.ask("/orders", {"Idempotency-Key": f"{key}"}, "POST")
            self.next_request()
        self.answers = [202]
        for key in range(12):
            self.ask("/orders", {"Idempotency-Key": f"{key}"}, "POST")
            span, attempts = self.next_request()
        self.assertEqual([each.name for each in attempts], ["GET /status/{}"])
        self.assertEqual(span.name, "POST")
        self.assert_has(span, {"seawall.retries": 0})

    def test_a_grpc_status_decides_whether_a_span_failed(self):
        def fail(request, context):
            context.abort(grpc.StatusCode[request.decode()], "")

        server = grpc.server(concurrent.futures.ThreadPoolExecutor(1), [
            grpc.method_handlers_generic_handler(
                "shop.Stock", {"Get": grpc.unary_unary_rpc_method_handler(fail)})])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self.addCleanup(lambda: server.stop(0).wait())
        self.start(upstream={"endpoints": f"h2c://127.0.0.1:{port}"})
        with grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)]) as channel:
            for name, code, status in [(b"NOT_FOUND", 5, 0), (b"INTERNAL", 13, ERROR)]:
                with self.assertRaises(grpc.RpcError):
                    channel.unary_unary("/shop.Stock/Get")(name, timeout=PATIENCE)
                span, (attempt,) = self.next_request()
                self.assert_has(span, {"rpc.grpc.status_code": code})
                self.assertEqual((span.status.code, attempt.status.code), (status, ERROR))

    def test_a_request_that_is_not_sampled_passes_unchanged(self):
        self.start()
        unsampled = f"00-{TRACE}-{CALLER}-00"
        self.ask(headers={"traceparent": unsampled})
        self.assertEqual(self.received.get_nowait()["traceparent"], unsampled)
        self.ask(headers={"traceparent": "junk", "tracestate": "a=1"})
        span, _ = self.next_request()
        self.assertEqual((span.parent_span_id, span.trace_state), (b"", ""))
        sent = self.received.get_nowait()
        self.assertEqual((sent["traceparent"][3:35], sent["tracestate"]),
                         (span.trace_id.hex(), None))

    def test_the_access_log_names_a_trace_that_begins_here_and_stopping_exports_it(self):
        log = self.folder / "access.log"
        self.start(top={"access_log": str(log)}, OTEL_BSP_SCHEDULE_DELAY="3600000")
        self.ask()
        self.stop()
        self.assertEqual(json.loads(log.read_text())["trace_id"],
                         self.next_request()[0].trace_id.hex())

    def test_a_batch_is_sent_again_only_if_the_collector_may_take_it_later(self):
        self.collector_answers = [400, 503]
        self.start(OTEL_BSP_MAX_EXPORT_BATCH_SIZE="2", OTEL_BSP_SCHEDULE_DELAY="3600000")
        self.ask("/lost")
        self.ask("/kept")
        self.assert_has(self.next_request()[0], {"url.path": "/kept"})
        self.assertEqual(len(self.exports), 3)
        self.assertIn("lost 2 spans; the collector did not take them: it answered 400", self.stop())

    def test_a_collector_that_hangs_holds_up_no_request(self):
        self.collector_answers = ["hold"]
        self.start(OTEL_BSP_MAX_QUEUE_SIZE="4", OTEL_EXPORTER_OTLP_TIMEOUT="3600000")
        self.assertEqual([self.ask() for _ in range(20)], [200] * 20)
        self.assertTrue(self.spans.empty())
        self.released.set()
        self.assertIn("faster than the collector took them", self.stop())


if __name__ == "__main__":
    if not find_definitions():
        print("Skipped: conda-forge's proto-opentelemetry-proto is not installed beside PATH.")
        sys.exit(1 if os.environ.get("SEAWALL_NO_SKIPS") else SKIPPED)
    unittest.main()
