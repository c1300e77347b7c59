"""`seawall scenario` and `seawall what-if`, as people use them.

Usage: SEAWALL_PROGRAM=build/seawall PYTHONPATH=tests/proxy /usr/bin/python3 \\
    tests/cli/scenario_test.py [-k NAME]
"""

import asyncio
import datetime
import gzip
import json
import os
import re
import subprocess
import time
import unittest

import running
from isolation.callers import Load, offer
from isolation_test import HERE, gunicorn, port_of

START = datetime.datetime(2026, 1, 5, 9, 30)


def seawall(*arguments, stdin=b""):
    done = subprocess.run([os.environ["SEAWALL_PROGRAM"], *map(str, arguments)], input=stdin,
                          capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def logged(path, rate, seconds=10, upstream="default", took=0.05, **fields):
    """Lines of the access log for evenly spaced requests, with a number for `{}` in `path`."""
    def line(number):
        at = START + datetime.timedelta(seconds=number / rate)
        return json.dumps({
            "time": at.isoformat(timespec="milliseconds") + "Z", "client": "127.0.0.9",
            "peer": "127.0.0.8", "trace_id": f"{0xfeed << 112 | number:x}",
            "method": "GET", "host": "tenant.test", "path": path.format(7000 + number),
            "request_id": f"request-{number}", "route": "/", "upstream": upstream, "status": 200,
            "attempts": 1, "endpoint": f"127.0.0.1:{9000 + number % 2}",
            "upstream_us": round(took * 1e6), "duration_us": round(took * 1e6) + 100} | fields,
            separators=(",", ":"))
    return [line(number) for number in range(round(rate * seconds))]


def text_of(lines):
    return "".join(line + "\n" for line in lines).encode()


SHOP = sorted(logged("/items/{}", 40) + logged("/orders/{}/pay", 10, took=0.2, method="POST"))


class WithFolder(unittest.TestCase):
    def setUp(self):
        self.folder = running.make_folder(self.addCleanup)

    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def scenario(self, lines, *flags):
        status, out, error = seawall("scenario", "--access-log", "-", *flags, stdin=text_of(lines))
        self.assertEqual(status, 0, error)
        return out

    def assert_refused(self, message, *arguments, stdin=b"", status=2):
        found = seawall(*arguments, stdin=stdin)
        self.assertEqual(found[:2], (status, ""), found[2])
        self.assertIn(message, found[2])


class FromALog(WithFolder):
    def test_it_has_the_operations_rates_work_and_replicas(self):
        scenario = self.scenario(SHOP)
        self.assertIn('items: {path: "/items/{id}", work: {mean: 50ms, spread: 0.00}}', scenario)
        self.assertIn('post-orders-pay: {method: "POST", path: "/orders/{id}/pay"', scenario)
        self.assertIn("operation: items, rate: 40.0/s", scenario)
        self.assertIn("replicas: 2", scenario)

    def test_it_has_no_id_secret_or_address(self):
        rare = logged("/reset/opensesame", 1, seconds=7) + logged("/users/u{}@x.test", 5)
        self.assertNotRegex(self.scenario(sorted(SHOP + rare)),
                            r"opensesame|\.test|7\d\d\d|request-|feed|127\.0|900")

    def test_the_same_log_reads_the_same_however_it_was_kept(self):
        whole, half = text_of(SHOP), len(SHOP) // 2
        noise = ["2026-01-05T09:30:01.000Z warning upstream app: in 5 s, refused 1 shed", "",
                 '{"time":"2026-01-05T09:30:01Z","level":"info"}', "x" * 300_000, "\0\0"]
        forms = {
            "CRLF": whole.replace(b"\n", b"\r\n"),
            "BOM": b"\xef\xbb\xbf" + whole,
            "no last line feed": whole[:-1],
            "a cut last line": whole + SHOP[-1][:90].encode(),
            "other lines": text_of(SHOP[:half] + noise + SHOP[half:]),
            "newest first": text_of(reversed(SHOP)),
            "a collector's prefix": text_of(f"Jan 05 host seawall[7]: {it}" for it in SHOP),
            "Docker's wrapper": text_of(json.dumps({"log": it + "\n"}) for it in SHOP),
            "a space in the time": whole.replace(b"05T", b"05 "),
            "local time": whole.replace(b"T09:", b"T11:").replace(b'Z"', b'+02:00"'),
        }
        expected = self.scenario(SHOP)
        for form, content in forms.items():
            with self.subTest(form):
                found = seawall("scenario", "--access-log", self.file("access.log", content))
                self.assertEqual(found[1], expected, found[2])
        rotated = self.file("a.log", text_of(SHOP[half:])), self.file("b.log", text_of(SHOP[:half]))
        self.assertEqual(seawall("scenario", "--access-log", *rotated)[1], expected)

    def test_what_is_skipped_is_said(self):
        _, _, error = seawall("scenario", "--access-log", "-",
                              stdin=text_of(["started", *SHOP, SHOP[0][:90]]))
        self.assertIn("standard input:502: the line is cut short", error)
        self.assertIn("skipped 1 of 502 lines as not the access log's", error)

    def test_a_log_that_cannot_be_used_is_explained(self):
        whole = text_of(SHOP)
        for message, content in {
                "use: zcat FILE": gzip.compress(whole),
                "in UTF-8": whole.decode().encode("utf-16"),
                "no request to an upstream": b"",
                'input:1: the line has the "time" "01/05/2026T': whole.replace(
                    b"2026-01-05", b"01/05/2026"),
                "one JSON object for each line": whole.replace(b"\n", b"\r"),
                'has a "status" that is not a number': whole.replace(b":200,", b':"200",'),
                "no traffic with which it coped": text_of(
                    logged("/a", 20, status=503, attempts=0, reason="shed"))}.items():
            with self.subTest(message):
                self.assert_refused(message, "scenario", "--access-log", "-", stdin=content)
        self.assert_refused("No such file", "scenario", "--access-log", self.folder / "none")
        self.assert_refused("Is a directory", "scenario", "--access-log", self.folder)
        self.assert_refused("either --admin", "scenario")

    def test_an_unknown_capacity_is_said_and_nothing_is_concluded(self):
        scenario = self.file("shop.yaml", self.scenario(SHOP))
        self.assertIn("workers: unknown", scenario.read_text())
        self.assert_refused("the capacity of default is unknown", "what-if", scenario, status=3)
        status, out, _ = seawall("simulate", scenario)
        self.assertEqual(status, 3)
        self.assertIn("the capacity of default is unknown", out)

    def test_what_if_says_whose_load_it_leaves_out(self):
        log = sorted(logged("/items/{}", 10, upstream="shop") + logged("/vat", 20, upstream="tax"))
        scenario = self.file("two.yaml", self.scenario(log, "--workers", "shop=2"))
        status, out, err = seawall("what-if", scenario, "--json")
        self.assertEqual(status, 0)
        self.assertRegex(err, "capacity of tax is unknown.* left out")
        self.assertAlmostEqual(json.loads(out)["headroom"][0]["rate"], 10, delta=1)

    def test_a_flag_gives_the_capacity_and_what_if_finds_it_again(self):
        self.assertIn("workers: 5\n", self.scenario(SHOP, "--workers", 5))
        scenario = self.file("shop.yaml", self.scenario(SHOP, "--capacity", "140/s"))
        answer = json.loads(seawall("what-if", scenario, "--json", "--operation", "items")[1])
        self.assertAlmostEqual(answer["headroom"][0]["factor"] * 50, 140, delta=14)
        self.assertEqual([each["trouble"] for each in answer["troubles"]],
                         ["slow", "hangs", "fails"])
        self.assertEqual(seawall("simulate", scenario)[0], 0)
        self.assert_refused('did you mean "items"', "what-if", scenario, "--operation", "item")

    def test_the_deployed_file_is_rehearsed_on_each_operations_route(self):
        config = self.file("sea ${wall}.yaml", json.dumps({
            "listeners": {"address": 8080, "routes": [
                {"prefix": "/2026", "upstream": "shop", "rate_limit": {"rate": "20/s"}},
                {"prefix": "/stock", "upstream": "stock"}]},
            "upstreams": {"shop": {"endpoints": 9000}, "stock": {"endpoints": 9001}}}))
        lines = sorted(logged("/2026/items/{}", 40, upstream="shop", route="/2026")
                       + logged("/stock/{}", 10, upstream="stock", route="/stock"))
        self.assert_refused("as in --workers shop=8", "scenario", "--access-log", "-",
                            "--workers", 8, stdin=text_of(lines))
        scenario = self.file("shop.yaml", self.scenario(
            lines, "--config", config, "--workers", "shop=8", "stock=8"))
        self.assertIn('"/2026/items/{id}"', scenario.read_text())
        load = json.loads(seawall("simulate", scenario, "--json")[1])["variants"][0]["load"]
        self.assertAlmostEqual(load["items"]["success"], 1 / 3, delta=0.05)
        self.assertEqual(load["stock-2"]["success"], 1)

    def test_a_limit_for_each_key_does_not_take_all_callers_for_one(self):
        for key in ({"key_header": "X-Api-Key"}, {"key": "client_address"}):
            config = self.file("seawall.yaml", json.dumps({
                "listeners": {"address": 8080, "routes": {
                    "upstream": "default", "rate_limit": {"rate": "5/s"} | key}},
                "upstreams": {"default": {"endpoints": 9000}}}))
            scenario = self.scenario(SHOP, "--config", config, "--workers", 8)
            _, out, notes = seawall("simulate", self.file("shop.yaml", scenario), "--json")
            self.assertEqual(json.loads(out)["variants"][0]["requests"]["refused"], 0)
            self.assertEqual(notes, "")

    def test_paths_that_a_scenario_cannot_hold_do_not_spoil_it(self):
        paths = ["/a b", "/caf\u00e9", "/a#b", "/${{HOME}}", "/x{{y}}", '/q"\\: [', "*", "/", "//a"]
        lines = sorted(line for path in paths for line in logged(path, 2) + logged(
            path + "/Call", 2, method="POST", grpc_status=0) + logged(path, 2, method="PURGE"))
        rates = re.findall(r"rate: ([\d.]+)/s", self.scenario(lines))
        self.assertAlmostEqual(sum(map(float, rates)), 6 * len(paths), delta=1)

    def test_a_grpc_status_that_faults_the_request_is_no_failure_of_the_service(self):
        lines = sorted(line for status in (0, 5) for line in logged(
            "/shop.Cart/Get", 10, method="POST", grpc_status=status))
        self.assertRegex(self.scenario(lines), "shop-cart-get: .*errors: 50.0%, error_status: 404")

    def test_the_wait_in_the_proxy_is_not_work_and_an_older_log_is_read_without_it(self):
        lines = logged("/items/{}", 20, duration_us=80_000)
        self.assertIn("mean: 50ms", self.scenario(lines))
        self.assertIn("mean: 80ms", self.scenario(
            [line.replace('"upstream_us":50000,', "") for line in lines]))

    def test_usual_errors_are_played(self):
        lines = sorted(logged("/items/{}", 30) + logged("/items/{}", 10, status=404))
        scenario = self.file("shop.yaml", self.scenario(lines, "--workers", 8))
        self.assertIn("errors: 25.0%, error_status: 404", scenario.read_text())
        run = json.loads(seawall("simulate", scenario, "--json")[1])["variants"][0]
        self.assertAlmostEqual(run["requests"]["success"], 0.75, delta=0.04)

    def test_more_operations_than_a_scenario_holds_keep_their_total_rate(self):
        paths = [f"/{area}/{leaf * 3}" for area in ("null", "x-y", "b") for leaf in "ghijklmnopq"]
        lines = sorted(line for path in paths for method in ("GET", "PUT", "POST")
                       for line in logged(path, 2, method=method))
        rates = re.findall(r"rate: ([\d.]+)/s", self.scenario(lines))
        self.assertEqual(len(rates), 64)
        self.assertAlmostEqual(sum(map(float, rates)), 198, delta=1)


class FromAProxy(WithFolder):
    def test_a_proxy_that_has_only_flags_is_rehearsed_with_them(self):
        port, admin = running.reserve_port(self.addCleanup), f"unix:{self.folder}/admin.sock"
        running.start_server(gunicorn("--threads", 8)(port), port, self.folder, HERE,
                             self.addCleanup)
        _, address = running.start_proxy_with(
            ["--listen", "0", "--upstream", str(port), "--deadline", "3s", "--admin", admin],
            self.addCleanup)
        deadline = time.monotonic() + running.START_SECONDS
        while (found := seawall("scenario", "--admin", admin, "--workers", 8))[0] != 0:
            self.assertLess(time.monotonic(), deadline, found[2])
            asyncio.run(offer(port_of(address), Load("/items/{}?key=hush", 30, 0.01), 0, 2, 1))
        self.assertIn('path: "/items/{id}"', found[1])
        self.assertIn("{upstream: default, deadline: 3s}", found[1])
        self.assertNotRegex(found[1], "hush|tenant|127")
        self.assertEqual(seawall("check", self.file("app.yaml", found[1]))[0], 0)

        self.assert_refused("must be a proxy's admin listener", "scenario", "--admin", address,
                            status=1)
        self.assert_refused("nothing answers at", "scenario", "--admin",
                            running.reserve_port(self.addCleanup), status=1)

    def test_each_operation_is_rehearsed_on_the_route_that_took_it(self):
        port, admin = running.reserve_port(self.addCleanup), f"unix:{self.folder}/admin.sock"
        running.start_server(gunicorn("--threads", 8)(port), port, self.folder, HERE,
                             self.addCleanup)
        routes = [{}, {"name": "partner", "header": {"name": "Authorization", "value": "Bearer p"}},
                  {"header": {"name": "Authorization", "value": "Bearer hush"}},
                  {"prefix": "/users/*/export", "method": "GET"},
                  {"prefix": "/free", "guard": "off"}]
        log = self.folder / "access.log"
        config = self.file("seawall.yaml", json.dumps({
            "admin": admin, "access_log": str(log), "upstreams": {"shop": {"endpoints": port}},
            "listeners": {"address": 0, "routes": [{"upstream": "shop"} | it for it in routes]}}))
        _, address = running.start_proxy_with(["--config", config], self.addCleanup)

        async def play():
            await asyncio.gather(*(offer(port_of(address), load, 0, 3, 1) for load in (
                Load("/items/{}", 60, 0.01, tenants=("p", "hush", "other")),
                Load("/users/{}/export", 20, 0.01), Load("/free", 20, 0.01))))

        expected = ['path: "/items/{id}"', 'path: "/items/{id}", route: "3"',
                    'path: "/items/{id}", route: "partner"', 'path: "/users/{id}/export"']
        for source, free in ((("--admin", admin), 'route: "/free"'),
                             (("--access-log", log, "--config", config), 'path: "/free"')):
            # On a busy machine, it can take a few rounds to see calm seconds with every operation.
            for _ in range(15):
                _, scenario, error = seawall("scenario", *source, "--workers", 8)
                found = set(re.findall(r": {(.*), work", scenario))
                if found >= {*expected, free}:
                    break
                asyncio.run(play())
            self.assertEqual(found, {*expected, free}, error)
            self.assertNotIn("hush", scenario)

    def test_a_call_takes_the_route_that_it_names_in_a_simulation_and_in_a_drill(self):
        self.file("seawall.yaml", """
listeners:
  address: 8080
  routes:
    - {upstream: shop, name: free, header: {name: X-Plan, value: free}, rate_limit: {rate: 1/min}}
    - {upstream: shop}
upstreams: {shop: {endpoints: 9000}}""")
        scenario = self.file("shop.yaml", """
duration: 1s
max_lag: 1s
services: {shop: {}}
load:
  - {name: paid, to: shop, rate: 50/s}
  - {name: free, to: shop, rate: 50/s, route: free}
  - {name: slip, to: shop, rate: 50/s, route: fre}
hypothesis: {success: 0%}
variants: {deployed: {seawall: seawall.yaml}}""")
        for command in ("simulate", "drill"):
            load = json.loads(seawall(command, scenario, "--json")[1])["variants"][0]["load"]
            self.assertEqual((load["paid"]["success"], load["free"]["succeeded"]), (1, 1))
        _, out, error = seawall("check", scenario)
        self.assertIn('"slip" does not match a route "fre"', out + error)


if __name__ == "__main__":
    unittest.main()
