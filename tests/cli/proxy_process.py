"""What the tests of the proxy's process share: an application, and proxies that come and go."""

import http.client
import http.server
import os
import socket
import subprocess
import threading
import time
import unittest

import running

PROGRAM = os.environ["SEAWALL_PROGRAM"]
PATIENCE = 60


class Application(http.server.ThreadingHTTPServer):
    """Answers with the request's path. What is under /slow waits for `released`."""

    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.reached = threading.Event()
        self.released = threading.Event()

    def handle_error(self, request, client_address):
        pass


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        if self.path.startswith("/slow"):
            self.server.reached.set()
            self.server.released.wait(PATIENCE)
        self.send_response(200)
        self.send_header("Content-Length", len(self.path))
        self.end_headers()
        self.wfile.write(self.path.encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def send(where, path="/", method="GET", headers=None):
    """Sends a request to a port or a Unix socket, and returns the connection."""
    connection = http.client.HTTPConnection("127.0.0.1", timeout=PATIENCE)
    if isinstance(where, int):
        connection.port = where
    else:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(PATIENCE)
        connection.sock.connect(str(where))
    try:
        connection.request(method, path, headers=headers or {})
    except OSError:
        connection.close()
        raise
    return connection


def answer(connection):
    try:
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def get(*arguments, **options):
    return answer(send(*arguments, **options))


def wait_for(condition, explain=str):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.01)


class Process(subprocess.Popen):
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("w") as file:
            super().__init__(list(map(str, command)), stdout=file, stderr=file, **options)

    def said(self):
        return self.log.read_text()

    def await_line(self, text):
        wait_for(lambda: self.poll() is not None or text in self.said(), self.said)
        assert text in self.said(), self.said()
        return self

    def status(self):
        return self.wait(PATIENCE)


class ProcessTest(unittest.TestCase):
    def setUp(self):
        self.folder = running.make_folder(self.addCleanup)
        self.port, self.admin = self.reserve_port(), self.reserve_port()
        self.control = self.folder / "control"
        self.processes = 0
        self.app = Application()
        self.addCleanup(self.app.server_close)
        threading.Thread(target=self.app.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.app.shutdown)
        self.addCleanup(self.app.released.set)

    def reserve_port(self):
        return running.reserve_port(self.addCleanup)

    def start(self, *command, **options):
        self.processes += 1
        process = Process(command, self.folder / f"{self.processes}.log", **options)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def flags(self):
        return ["--listen", self.port, "--upstream", self.app.server_port, "--admin", self.admin]

    def file(self, *listeners, more="", route=""):
        """Returns the flags for a new file with these listeners, which all lead to the app."""
        self.processes += 1
        file = self.folder / f"{self.processes}.yaml"
        routes = f"routes: [{{upstream: app, {route}}}]"
        file.write_text(
            f"listeners: [{', '.join(f'{{address: {each}, {routes}}}' for each in listeners)}]\n"
            f"upstreams: {{app: {{endpoints: [{self.app.server_port}]}}}}\n{more}")
        return ["--config", file]

    def start_slow_request(self, where, **options):
        connection = send(where, "/slow", **options)
        self.assertTrue(self.app.reached.wait(PATIENCE))
        return connection
