"""The real program checks the health of real gRPC servers."""

import concurrent.futures
import signal
import time
import unittest

import grpc

import running

PATIENCE = 30
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


class Replica:
    """Answers calls with its name, and checks with `health`. With no `health` it has no checks."""

    def __init__(self, name, health, credentials=None):
        self.health = health
        self.checks = []
        services = {"shop.Stock": {"Get": lambda _request, _context: name}}
        if health:
            services["grpc.health.v1.Health"] = {"Check": self._check}
        self.server = grpc.server(concurrent.futures.ThreadPoolExecutor(8), [
            grpc.method_handlers_generic_handler(service, {
                method: grpc.unary_unary_rpc_method_handler(handler)
                for method, handler in methods.items()})
            for service, methods in services.items()])
        self.port = (self.server.add_secure_port("127.0.0.1:0", credentials) if credentials
                     else self.server.add_insecure_port("127.0.0.1:0"))
        self.server.start()

    def _check(self, request, context):
        self.checks.append((request, dict(context.invocation_metadata())))
        return self.health


class GrpcHealth(unittest.TestCase):
    def serve(self, *arguments):
        replica = Replica(*arguments)
        self.addCleanup(replica.server.stop, 0)
        return replica

    def start(self, ports, keys, scheme="h2c"):
        self.file = running.make_folder(self.addCleanup) / "seawall.yaml"
        endpoints = ", ".join(f"{scheme}://127.0.0.1:{port}" for port in ports)
        self.file.write_text(
            "threads: 1\nlisteners: [{address: 0, routes: [{upstream: app}]}]\n"
            f"upstreams: {{app: {{endpoints: [{endpoints}], slow_start: off, {keys}}}}}\n")
        self.proxy, address = running.start_proxy_with(["--config", self.file], self.addCleanup)
        self.log = ""
        channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self.addCleanup(channel.close)
        self.get = channel.unary_unary("/shop.Stock/Get")

    def eventually(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def await_answers_from(self, *names):
        self.eventually(lambda: {self.get(b"", timeout=PATIENCE) for _ in range(20)} == set(names))

    def await_log(self, text):
        while text not in self.log:
            line = self.proxy.stderr.readline()
            self.assertTrue(line, self.log)
            self.log += line

    def test_a_replica_that_is_not_serving_gets_no_calls_until_it_serves_again(self):
        one, two = self.serve(b"one", SERVING), self.serve(b"two", SERVING)
        self.start([one.port, two.port], "health: {grpc: on, interval: 50ms}")
        self.await_answers_from(b"one", b"two")
        two.health = NOT_SERVING
        self.await_log(f"replica 127.0.0.1:{two.port} failed a health check (NOT_SERVING)")
        self.await_answers_from(b"one")
        two.health = SERVING
        self.await_answers_from(b"one", b"two")
        self.assertEqual(one.checks[0][0], b"")

    def test_a_check_over_tls_names_its_service_and_has_the_upstreams_headers(self):
        pem, key = running.make_identity(running.make_folder(self.addCleanup))
        credentials = grpc.ssl_server_credentials([(key.read_bytes(), pem.read_bytes())])
        replica = self.serve(b"one", SERVING, credentials)
        self.start([replica.port], f"tls: {{ca: {pem}}}, set_headers: {{X-Key: k}}, "
                   "health: {grpc: shop.Stock, interval: 50ms}", "https")
        self.eventually(lambda: replica.checks)
        request, metadata = replica.checks[0]
        self.assertEqual((request, metadata["x-key"]), (b"\x0a\x0ashop.Stock", "k"))

    def test_a_server_without_the_health_service_is_told_apart(self):
        self.start([self.serve(b"one", None).port], "health: {grpc: on, interval: 50ms}")
        self.await_log("UNIMPLEMENTED: it does not serve grpc.health.v1")
        self.await_answers_from(b"one")

    def test_grpc_gos_own_health_service_passes_and_knows_no_other_name(self):
        port, peer_port = (running.reserve_port(self.addCleanup) for _ in range(2))
        folder = running.make_folder(self.addCleanup)
        url = f"http://127.0.0.1:{port}"
        running.start_server(["etcd", "--listen-client-urls", url, "--advertise-client-urls", url,
                              "--listen-peer-urls", f"http://127.0.0.1:{peer_port}"],
                             port, folder, folder, self.addCleanup)
        self.start([port], "health: {grpc: shop.Stock, interval: 50ms}")
        self.await_log("NOT_FOUND: it knows no service of the name in health.grpc")
        self.await_log("taken out")
        self.file.write_text(self.file.read_text().replace("shop.Stock", "on"))
        self.proxy.send_signal(signal.SIGHUP)
        self.await_log("is back")


if __name__ == "__main__":
    unittest.main()
