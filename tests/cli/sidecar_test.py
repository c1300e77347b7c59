"""The proxy with flags alone, and `seawall drain`."""

import json
import os
import shutil
import signal
import socket
import time
import unittest
from urllib.request import Request, urlopen

import running
from proxy_process import PATIENCE, PROGRAM, ProcessTest, answer, get, send, wait_for


class Flags(ProcessTest):
    def proxy(self, *flags, **options):
        return self.start(PROGRAM, "proxy", *flags, **options).await_line("admin on")

    def test_values_come_from_variables_and_their_defaults(self):
        variables = {"PORT": str(self.port), "APP": f",{self.app.server_port}", "POD": ""}
        proxy = self.proxy(
            "--listen", "${PORT:-1}", "--upstream", "${APP}", "--admin", f"${{NO:-{self.admin}}}",
            "--name", "${POD:-shop}", "--trusted-peer", "${PEERS:-}", "--access-log",
            env=os.environ | variables)
        self.assertEqual(get(self.port, "/a"), (200, "/a"))
        self.assertIn("shop", self.app.requests[0][1]["CDN-Loop"])
        proxy.await_line('"path":"/a"')

    def test_observe_and_unguarded_reach_the_configuration(self):
        proxy = self.proxy(*self.flags(), "--observe", "--unguarded", "/healthz", "--access-log")
        self.assertEqual(get(self.port, "/healthz/live")[0], 200)
        proxy.await_line('"route":"/healthz"')
        self.assertTrue(json.loads(get(self.admin, "/status")[1])["upstreams"][0]["observe"])

    def test_an_outbound_proxy_trusts_its_application_but_for_a_copied_start(self):
        self.proxy(*self.flags(), "--outbound", "--threads", "1")
        for age in (0, 3600):
            headers = {"Seawall-Criticality": "critical_plus",
                       "X-Request-Start": f"t={time.time() - age:.3f}"}
            urlopen(Request(f"http://127.0.0.1:{self.port}/", headers=headers)).close()
        self.assertEqual(self.app.requests[1][1]["Seawall-Criticality"], "critical_plus")

    def test_bad_flags_are_named(self):
        for flags, cause in [
            (["--proxy-protocol"], "--proxy-protocol needs --trusted-peer"),
            (["--client-address-header", "X-Real-IP"], "needs --trusted-peer"),
            (["--trusted-peer", "10.0.0.0/33"], "--trusted-peer "),
            (["--unguarded", "/"], "--unguarded must name each path once"),
            (["--drain-delay", "5"], "--drain-delay needs a unit"),
            (["--name", "a b"], "--name "),
            (["--name", "${NOT_SET}"], '--name needs the environment variable "NOT_SET"'),
            (["--name", "${A:-${B}}"], "not of the form"),
            (["--control", "@"], "--control must be a path or @NAME"),
            (["--control", "x" * 108], "at most 107 bytes"),
            (["--take-over"], "name it with --control"),
        ]:
            with self.subTest(cause):
                proxy = self.start(PROGRAM, "proxy", *self.flags(), *flags)
                self.assertEqual(proxy.status(), 2)
                self.assertIn(cause, proxy.said())


class Drain(ProcessTest):
    def setUp(self):
        super().setUp()
        self.control = f"@seawall-test-{self.port}"
        self.outbound = self.reserve_port()

    def proxy(self, *flags):
        file = self.file(self.port, f"{self.outbound}, outbound: true")
        return self.start(PROGRAM, "proxy", *file, "--admin", self.admin, "--control", self.control,
                          *flags).await_line("admin on")

    def drain(self):
        return self.start(PROGRAM, "drain", "--control", self.control)

    def test_it_ends_with_the_last_inbound_request_and_the_proxy_stays_for_outbound_calls(self):
        proxy = self.proxy()
        slow = self.start_slow_request(self.port)
        drain = self.drain()
        wait_for(lambda: not running.listening(self.port))
        self.assertEqual(get(self.admin, "/readyz")[0], 503)
        self.assertIsNone(drain.poll())
        self.app.released.set()
        self.assertEqual(answer(slow), (200, "/slow"))
        self.assertEqual(drain.status(), 0)

        self.assertEqual(self.drain().status(), 0)
        self.assertEqual(get(self.outbound)[0], 200)
        self.assertEqual(get(self.admin, "/healthz")[0], 200)
        proxy.terminate()
        self.assertEqual(proxy.status(), 0)
        self.assertIn("drained", proxy.said())

    def test_the_delay_serves_as_usual_and_is_counted_once(self):
        proxy = self.proxy("--drain-delay", "1h")
        drain = self.drain()
        wait_for(lambda: get(self.admin, "/readyz")[0] == 503)
        proxy.terminate()
        self.assertEqual(get(self.port)[0], 200)
        proxy.send_signal(signal.SIGINT)
        self.assertEqual(proxy.status(), 0)
        self.assertEqual(proxy.said().count("draining: listeners close in 1"), 1)
        self.assertEqual(drain.status(), 1)

    def test_it_fails_if_requests_outlast_the_timeout(self):
        self.proxy("--drain-timeout", "10ms")
        self.addCleanup(self.start_slow_request(self.port).close)
        drain = self.drain()
        self.assertEqual(drain.status(), 1)
        self.assertIn("timed out", drain.said())

    def test_it_fails_if_no_proxy_is_there(self):
        drain = self.drain()
        self.assertEqual(drain.status(), 1)
        self.assertIn(f"no proxy is at {self.control}", drain.said())

    def test_nothing_else_on_the_socket_or_the_admin_listener_drains(self):
        self.proxy()
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.settimeout(PATIENCE)
            client.connect("\0" + self.control[1:])
            self.assertEqual(client.recv(99), b"ok")
            for request in [b"serving", f"socket 127.0.0.1:{self.port}".encode(), b"drain" * 9999]:
                client.send(request)
                self.assertEqual(client.recv(99), b"does not understand the request")
        self.assertEqual(answer(send(self.admin, "/drain", "POST"))[0], 405)
        self.assertEqual(get(self.admin, "/readyz")[0], 200)

    @unittest.skipUnless(os.geteuid() == 0, "only root can start a process as another user")
    def test_another_user_is_refused(self):
        self.proxy()
        self.folder.chmod(0o755)
        drain = self.start(shutil.copy(PROGRAM, self.folder), "drain", "--control", self.control,
                           user=65532)
        self.assertEqual(drain.status(), 1)
        self.assertIn("obeys only its own user and root", drain.said())
        self.assertEqual(get(self.admin, "/readyz")[0], 200)


if __name__ == "__main__":
    unittest.main()
