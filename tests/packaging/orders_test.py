"""examples/orders, which ORDERS_PROGRAM names, on a real PostgreSQL and over real HTTP."""

import glob
import http.client
import http.server
import json
import os
import pathlib
import shutil
import signal
import socket
import subprocess
import threading
import time
import unittest

from running import make_folder, reserve_port, start_server

EXAMPLE = pathlib.Path(__file__).resolve().parents[2] / "examples/orders"
SERVICES = {"inventory": "/stock", "pricing": "/prices", "coupons": "/coupons", "bank": "/charges"}
KEYLESS = {"X-Tenant": "ann", "Connection": "close"}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)


def sql(statements, check=True):
    command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", os.environ["ORDERS_DATABASE"]]
    done = subprocess.run(command, input=statements, text=True, capture_output=True)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout.strip()


def setUpModule():
    folder, port = make_folder(unittest.addModuleCleanup), reserve_port(unittest.addModuleCleanup)
    programs = pathlib.Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
    as_owner = ["setpriv", "--pdeathsig=KILL"]
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        shutil.chown(folder, "nobody")
        as_owner += ["--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    subprocess.run([*as_owner, programs / "initdb", "--no-sync", "-A", "trust", "-U", "shop", "db"],
                   cwd=folder, check=True, stdout=subprocess.DEVNULL)
    server = [programs / "postgres", "-D", "db", "-F", "-h", "127.0.0.1", "-p", port, "-k", ""]
    postgres = start_server(as_owner + server, port, folder, folder, unittest.addModuleCleanup)
    unittest.addModuleCleanup(postgres.wait)
    unittest.addModuleCleanup(postgres.send_signal, signal.SIGQUIT)
    os.environ.update(ORDERS_DATABASE=f"postgres://shop@127.0.0.1:{port}/postgres",
                      ORDERS_ADMIN="0", no_proxy="*")
    eventually(lambda: sql("SELECT 1", check=False))
    sql((EXAMPLE / "schema.sql").read_text())


class Rehearsed(unittest.TestCase):
    def play(self, mode):
        command = [os.environ["SEAWALL_PROGRAM"], mode, EXAMPLE / "scenario.yaml", "--json"]
        done = subprocess.run(command, text=True, capture_output=True)
        self.assertEqual(done.returncode, 0, done.stdout[:3000] + done.stderr)
        requests = json.loads(done.stdout)["variants"][0]["requests"]
        self.assertGreater(requests["refused"], 100, "the flood was not held to its limit")

    def test_a_simulation_holds(self):
        self.play("simulate")

    def test_a_drill_of_the_program_holds_with_the_same_files(self):
        self.play("drill")
        self.assertGreater(int(sql("SELECT count(*) FROM seawall_keys")), 200)


class Dependencies(http.server.BaseHTTPRequestHandler):
    """All four. Each answers with its path, and with the status that the test has set."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, body.decode()))
        status = self.server.statuses.get(self.path, 200)
        if status is None:
            self.close_connection = True
            return
        answer = self.server.bodies.get(self.path, self.path).encode()
        self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s"
                         % (status, len(answer), answer))

    do_GET = do_POST


class Serving(unittest.TestCase):
    def setUp(self):
        self.others = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Dependencies)
        self.others.seen, self.others.statuses, self.others.bodies = [], {}, {}
        self.others.handle_error = lambda *_: None  # A cancelled call hangs up.
        threading.Thread(target=self.others.serve_forever, args=[0.02]).start()
        self.addCleanup(self.others.server_close)
        self.addCleanup(self.others.shutdown)

        folder = make_folder(self.addCleanup)
        self.file, self.log = folder / "seawall.yaml", folder / "server.log"
        # No test here may depend on how quickly the coupons come.
        self.file.write_text((EXAMPLE / "seawall.yaml").read_text().replace("250ms", "2s"))
        # cpp-httplib sets SO_REUSEPORT and not SO_REUSEADDR, so its port is held in that way.
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        holder.bind(("127.0.0.1", 0))
        self.port, self.admin = holder.getsockname()[1], reserve_port(self.addCleanup)
        variables = [f"SEAWALL_URL_{name.upper()}={self.others.server_port}" for name in SERVICES]
        command = ["env", f"ORDERS_ADMIN={self.admin}", *variables, os.environ["ORDERS_PROGRAM"]]
        self.program = start_server(
            [*command, self.file, self.port], self.port, folder, folder, self.addCleanup)

    def tearDown(self):
        self.program.terminate()
        self.assertEqual(self.program.wait(60), 0, self.log.read_text())

    def ask(self, port, *request):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request(*request)
        answer = connection.getresponse()
        self.addCleanup(connection.close)
        return answer.status, answer.read().decode()

    def order(self, key, tenant="ann", basket="tea"):
        headers = {"Idempotency-Key": f"{self.id()} {key}", "X-Tenant": tenant,
                   "Connection": "close"}
        return self.ask(self.port, "POST", "/orders", basket, headers)

    def charges(self):
        return [body for path, body in self.others.seen if path == "/charges"]

    def test_each_key_of_each_tenant_is_charged_once(self):
        self.assertEqual([self.order(1), self.order(1)], [(200, "/charges")] * 2)
        self.assertEqual(self.charges(), ["/prices\n/coupons"])
        self.assertEqual(self.order(1, basket="coffee")[0], 422)
        self.assertEqual(self.order(1, tenant="bob")[0], 200)
        self.assertEqual(self.ask(self.port, "POST", "/orders", "tea", KEYLESS)[0], 400)
        self.assertEqual(len(self.charges()), 2)

    def test_a_charge_whose_answer_is_lost_is_not_made_again(self):
        self.others.statuses["/charges"] = None
        self.assertGreaterEqual(self.order(1)[0], 500)
        self.others.statuses.clear()
        self.assertNotEqual(self.order(1)[0], 200)
        self.assertEqual(len(self.charges()), 1)

    def test_an_order_needs_its_price_but_not_its_coupons(self):
        self.others.statuses["/coupons"] = 404
        self.assertEqual(self.order(1)[0], 200)
        self.others.statuses["/prices"] = 500
        self.assertGreaterEqual(self.order(2)[0], 500)
        self.assertEqual(self.charges(), ["/prices\n"])

    def test_a_new_limit_in_the_file_holds_back_one_tenant_and_shows_in_the_metrics(self):
        self.file.write_text(self.file.read_text().replace("20/s", "2/h"))
        eventually(lambda: "reloaded" in self.log.read_text())
        self.assertEqual([self.order(key)[0] for key in range(3)], [200, 200, 429])
        self.assertEqual(self.order(0, tenant="bob")[0], 200)

        metrics = self.ask(self.admin, "GET", "/metrics")[1]
        self.assertRegex(metrics, r'refusals_total{upstream="orders".*"rate_limited"} 1\n')
        self.assertRegex(metrics, r'duration_seconds_count{upstream="bank".*} 3\n')
        subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)

    def test_the_job_writes_until_a_higher_token_has_passed_the_fence(self):
        self.others.bodies["/levels"] = "first"
        eventually(lambda: sql("SELECT levels FROM stock") == "first")
        sql("UPDATE seawall_fences SET token = token + 1000000")
        self.addCleanup(sql, "DELETE FROM seawall_fences")
        self.others.bodies["/levels"] = "stale"
        refusals = self.log.read_text().count("not written")
        eventually(lambda: self.log.read_text().count("not written") > refusals + 1)
        self.assertEqual(sql("SELECT levels FROM stock"), "first")


if __name__ == "__main__":
    unittest.main()
