"""The programs that the Kubernetes tests start, and the requests that they send."""

import collections
import http.client
import json
import os
import pathlib
import subprocess
import threading
import time

PATIENCE = 90
HERE = pathlib.Path(__file__).resolve().parent


def eventually(condition, explain=lambda: ""):
    """Returns the first true result. A refused connection counts as a false one."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            if result := condition():
                return result
        except ConnectionError:
            pass
        assert time.monotonic() < deadline, "waited in vain\n" + explain()
        time.sleep(0.02)


class Process:
    """Dies with the test, and keeps what it writes."""

    def __init__(self, command, add_cleanup, **options):
        self.process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *map(str, command)], text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        self.lines = []
        self._awaited = 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        add_cleanup(self.kill)

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self.lines.append(line)

    def log(self):
        return "".join(self.lines[-50:])

    def says(self, text):
        """Waits for a line that has `text`, after the last one that was waited for."""
        def found():
            running = self._reader.is_alive()
            while self._awaited < len(self.lines):
                self._awaited += 1
                if text in self.lines[self._awaited - 1]:
                    return self.lines[self._awaited - 1]
            assert running, f"it ended without saying {text!r}\n{self.log()}"
            return None

        return eventually(found, self.log)

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self):
        status = self.process.wait(PATIENCE)
        self._reader.join()
        return status

    def kill(self):
        self.process.kill()
        self.wait()


def start_replica(ip, add_cleanup, port=9000, protocol="http"):
    replica = Process(["node", HERE / "replica.js", ip, port, protocol], add_cleanup)
    replica.says("listening")
    return replica


def ask(port, path="/", host="127.0.0.1"):
    """Returns the status and the body."""
    connection = http.client.HTTPConnection(host, port, timeout=PATIENCE)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


class Proxy(Process):
    def __init__(self, arguments, add_cleanup, port=8080, admin_port=9901, **options):
        super().__init__([os.environ["SEAWALL_PROGRAM"], *arguments], add_cleanup, **options)
        self.port, self.admin_port = port, admin_port
        eventually(self._has_started, self.log)

    def _has_started(self):
        assert self.process.poll() is None, self.log()
        return ask(self.admin_port, "/healthz")

    def replicas(self):
        """The zone of each, by its address."""
        upstream = json.loads(ask(self.admin_port, "/status")[1])["upstreams"][0]
        return {each["address"]: each.get("zone") for each in upstream["replicas"]}

    def comes_to_have(self, *ips, port=9000):
        wanted = {f"{ip}:{port}" for ip in ips}
        eventually(lambda: set(self.replicas()) == wanted, self.log)


class Load:
    """Clients that each send one request after another, and never one twice."""

    def __init__(self, port, methods):
        self.served = collections.Counter()
        self.lost = []
        self._port = port
        self._over = False
        self._lock = threading.Lock()
        self._clients = [threading.Thread(target=self._send, args=[each]) for each in methods]

    def __enter__(self):
        for client in self._clients:
            client.start()
        return self

    def __exit__(self, *_error):
        self._over = True
        for client in self._clients:
            client.join()
        print(f"requests: {self.served.total()} answered, {len(self.lost)} lost")

    def _send(self, method):
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE)
        while not self._over and not self.lost:
            try:
                connection.request(method, "/", b"pay" if method == "POST" else None)
                response = connection.getresponse()
                body = response.read().decode()
            except (OSError, http.client.HTTPException) as error:
                self.lost.append((method, error))
                break
            if response.status != 200:
                self.lost.append((method, body))
            with self._lock:
                self.served[body] += 1
        connection.close()

    def reaches(self, ip, times=20):
        """Waits until that replica has served so many more requests."""
        wanted = self.served[ip] + times
        eventually(lambda: self.lost or self.served[ip] >= wanted)
        assert not self.lost, self.lost
