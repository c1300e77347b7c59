"""Told only the address of a real server, the proxy keeps one part's trouble from the rest.

Usage: SEAWALL_PROGRAM=build/seawall /usr/bin/python3 tests/proxy/isolation_test.py [-k NAME]

SEED in the environment draws other arrivals.
"""

import asyncio
import json
import os
import pathlib
import statistics
import sys
import unittest
import urllib.request
from dataclasses import replace

import running
from isolation.callers import Load, offer

SEED = os.environ.get("SEED", "1")
HERE = pathlib.Path(__file__).resolve().parent / "isolation"
WORKERS = 16
# In seconds from the start: the trouble begins, the count begins, and both end.
TROUBLE, COUNTED, END = 4, 7, 11

# Together, these two keep half of the workers busy.
ITEMS = Load("/items/{}", rate=80, work=0.08)
REPORTS = Load("/reports/{}", rate=20, work=0.08)
NEIGHBOUR = replace(ITEMS, rate=20, tenants=("neighbour",))
# What runs beside ITEMS, before the trouble and during it.
TROUBLES = {
    "a slow endpoint": (REPORTS, replace(REPORTS, work=1.2)),
    "a hanging endpoint": (replace(REPORTS, rate=10), replace(REPORTS, rate=10, work=60)),
    "a failing endpoint": (replace(REPORTS, rate=120, work=0.01),
                           replace(REPORTS, rate=120, work=0.01, status=503)),
    "a noisy tenant": (NEIGHBOUR, replace(NEIGHBOUR, rate=240)),
}


def gunicorn(*flags):
    return lambda port: [sys.executable, "-B", "-m", "gunicorn", "--bind", f"127.0.0.1:{port}",
                         *flags, "app:wsgi"]


def node(port):
    return ["node", HERE / "app.js", port, WORKERS]


def port_of(address):
    return int(address.split(":")[1])


async def play(port, calm, troubled):
    """Returns the shares that succeed in the counted time: of ITEMS, and of the troubled load."""
    others, culprits, _ = await asyncio.gather(offer(port, ITEMS, 0, END, SEED),
                                               offer(port, troubled, TROUBLE, END, SEED),
                                               offer(port, calm, 0, TROUBLE, SEED))
    return [statistics.mean(succeeded for due, succeeded in results if due >= COUNTED)
            for results in (others, culprits)]


class Isolation(unittest.TestCase):
    def start_server(self, command):
        port = running.reserve_port(self.addCleanup)
        running.start_server(command(port), port, running.make_folder(self.addCleanup), HERE,
                             self.addCleanup)
        return f"127.0.0.1:{port}"

    def check_each_trouble(self, server, command):
        """They run side by side, each with a server and a proxy of its own."""
        upstreams = [self.start_server(command) for _ in TROUBLES]
        proxies, addresses = zip(*(running.start_proxy_with(
            ["--listen", "0", "--upstream", upstream], self.addCleanup) for upstream in upstreams))

        async def play_all():
            return await asyncio.gather(*(play(port_of(address), *loads)
                                          for address, loads in zip(addresses, TROUBLES.values())))

        for trouble, proxy, (others, culprits) in zip(TROUBLES, proxies, asyncio.run(play_all())):
            print(f"{server}, {trouble}: {others:.1%} of the other requests succeed, "
                  f"and {culprits:.1%} of its own", flush=True)
            proxy.kill()
            with self.subTest(trouble):
                self.assertGreaterEqual(others, 0.95, "the proxy's log:\n" + proxy.stderr.read())
                self.assertLess(culprits, 0.95, "there was no trouble")

    def test_gunicorn(self):
        self.check_each_trouble("gunicorn", gunicorn("--workers", WORKERS))

    def test_gunicorn_with_threads(self):
        self.check_each_trouble("gunicorn with threads", gunicorn("--threads", WORKERS))

    def test_node(self):
        self.check_each_trouble("Node", node)

    def test_a_fixed_limit_holds_when_callers_hang_up(self):
        upstream = self.start_server(gunicorn("--threads", WORKERS))
        _, address = running.start_proxy(json.dumps({
            "listeners": {"address": 0, "routes": {"upstream": "app"}},
            "upstreams": {"app": {"endpoints": upstream, "concurrency": {"limit": 4}}}}),
            self.addCleanup)
        impatient = replace(REPORTS, rate=60, work=0.5, patience=0.15)
        asyncio.run(offer(port_of(address), impatient, 0, 1.5, SEED))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{upstream}/peak") as answer:
            peak = int(answer.read())
        print(f"gunicorn under a limit of 4: at most {peak} at once", flush=True)
        self.assertEqual(peak, 4)


if __name__ == "__main__":
    unittest.main()
