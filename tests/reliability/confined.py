"""The program that SEAWALL_PROGRAM names, under caps, and a service to put behind it.

The cap on processor time stands for "quickly", and holds on a busy machine too.
"""

import http.client
import http.server
import json
import os
import pathlib
import signal
import subprocess
import tempfile
import threading
import time
import unittest

KIB = 1 << 10
MIB = 1 << 20
PATIENCE = 30
CONFINE = ["setpriv", "--pdeathsig=KILL", "prlimit", "--core=0"]
QUICKLY = "--cpu=3"
# Memory that is asked for counts, used or not, so the threads' stacks are kept small.
MEMORY = (f"--data={96 * MIB}", f"--stack={MIB}")
CAPS = [*CONFINE, QUICKLY, *MEMORY]
PROGRAM = os.environ["SEAWALL_PROGRAM"]


class Service(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        self.server.behave(self)

    do_POST = do_GET

    def answer(self, body=b"fine"):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """The proxy hangs up on it in many of the tests."""


class Confined(unittest.TestCase):
    time_cap = QUICKLY

    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_program(self, *arguments, caps=(), stdout=subprocess.PIPE):
        return subprocess.run([*CAPS, *caps, PROGRAM, *arguments], cwd=self.folder, text=True,
                              stdout=stdout, stderr=subprocess.PIPE, check=False)

    def start(self, behave=Service.answer, route=None, caps=(), environment=None, memory=MEMORY,
              **top):
        """Sets `service`, `proxy`, and the `port` and `admin_port` that it listens on."""
        self.service = self.enterContext(Server(("127.0.0.1", 0), Service))
        self.service.paths, self.service.behave = [], behave
        threading.Thread(target=self.service.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.service.shutdown)
        (self.folder / "seawall.yaml").write_text(json.dumps({
            "threads": 2, "admin": {"address": 0, "token": "t" * 16},
            "listeners": {"address": 0, "routes": {"upstream": "app"} | (route or {})},
            "upstreams": {"app": {"endpoints": self.service.server_port}}} | top))
        self.proxy = self.enterContext(subprocess.Popen(
            [*CONFINE, self.time_cap, *memory, *caps, PROGRAM, "proxy", "--config",
             "seawall.yaml"],
            cwd=self.folder, env=os.environ | (environment or {}), text=True,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(self.stop)
        self.port, self.admin_port = (
            int(self.await_line(words).split("127.0.0.1:")[1].split()[0])
            for words in ["listening on", "admin on"])

    def stop(self):
        self.proxy.send_signal(signal.SIGINT)
        ending = self.proxy.wait()
        self.assertEqual(ending, 0, "" if self.proxy.stderr.closed else self.proxy.stderr.read())

    def await_line(self, words):
        said = ""
        for line in self.proxy.stderr:
            if words in line:
                return line
            said += line
        raise AssertionError(f"the log ended without {words!r}: {said}")

    def eventually(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never came true")
            time.sleep(0.01)

    def ask(self, path="/", headers=None, body=None, port=None):
        """Returns the response, with its `body`."""
        connection = http.client.HTTPConnection("127.0.0.1", port or self.port, timeout=PATIENCE)
        self.addCleanup(connection.close)
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response
