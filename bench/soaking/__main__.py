"""Soaks the proxy in faults, reloads, DNS changes, floods and clients that hang up, over HTTP/1.1,
HTTP/2, gRPC and WebSocket.

Fails unless every request gets exactly one answer, and its own; every permit comes back; memory
stays within one and a half times its ceiling; and descriptors and memory stay flat. Whether memory
is flat is judged only in a run of ten minutes or more.
$SEAWALL names another program, such as a sanitized one.
"""
import argparse
import asyncio
import json
import os
import pathlib
import random
import re
import signal
import ssl
import subprocess
import sys
import tempfile
import urllib.request

from soaking.errands import Books
from soaking.flood import Flood
from soaking.links import Http1, Http2
from soaking.names import NAME, NameServer
from soaking.peers import PATIENCE, PROTOCOLS, Client, Replica, reserve_port
from soaking.streams import Streams

PROGRAM = os.environ.get("SEAWALL", pathlib.Path(__file__).parent / "../../build/seawall")
CLIENTS_OF_A_KIND = 6
STREAMS_OF_A_KIND = 3
BULKHEAD = 3
MIB = 1 << 20


def tls_context(purpose, protocol):
    context = ssl.create_default_context(purpose, cafile="soak.pem")
    context.check_hostname = False
    context.load_cert_chain("soak.pem", "soak.key")
    context.set_alpn_protocols([protocol])
    return context


class Soak:
    def __init__(self, ceiling):
        self.books = Books()
        self.ceiling = ceiling * MIB
        self.holders = [reserve_port() for _ in range(4)]
        self.plain, self.secure, self.flooded, self.admin = (
            held.getsockname()[1] for held in self.holders)
        self.names, self.streams, self.flood = (
            part(self.books) for part in (NameServer, Streams, Flood))
        self.busiest = 0
        self.replicas = [
            Replica(self.books, Http1, "http"), Replica(self.books, Http2, "h2c"),
            *(Replica(self.books, protocol, "https", tls_context(ssl.Purpose.CLIENT_AUTH, name))
              for name, protocol in PROTOCOLS.items())]
        self.proxy = None

    def configure(self):
        """Each file differs from the last in what a reload must keep, replace or retire."""
        def upstream(replicas):
            return {"endpoints": [replica.address for replica in replicas], "deadline": "1s",
                    "tls": {"ca": "soak.pem", "server_name": "soak"}}

        def listener(port, routes):
            return {"address": port, "trusted_peers": [] if random.random() < 0.1 else "127.0.0.1",
                    "routes": [{"prefix": f"/{name}", "upstream": app} | settings
                               for name, settings in routes.items()]}

        app = "renamed" if random.random() < 0.1 else "app"
        routes = {
            "plain": {"attempt_timeout": random.choice(["off", "300ms"])},
            "hedged": {"hedge": {"after": "10ms"}},
            "narrow": {"upstream": "steady", "concurrency": {
                "limit": BULKHEAD, "key_header": "x-tenant", "per_key": BULKHEAD}},
            "limited": {"rate_limit": {"rate": "2/s", "algorithm": "leaky_bucket"}},
            "stale": {"fallback": {"stale": "1min"}},
            "keyed": {"upstream": "steady", "idempotency": {"keep": "2min", "finish_within": "3s"}},
            "soak.Echo": {"upstream": "grpc"},
            "chat": {"upstream": "websocket"},
        }
        identity = {"tls": {"certificate": "soak.pem", "key": "soak.key"}}
        pathlib.Path("soak.yaml").write_text(json.dumps({
            "threads": 2, "admin": self.admin, "access_log": "stdout",
            "limits": {"stale_size": "1MiB", "memory": self.ceiling},
            "dns": {"servers": f"127.0.0.1:{self.names.port}", "refresh": "500ms"},
            "listeners": [
                listener(self.plain, routes),
                listener(self.secure, routes) | identity,
                {"address": self.flooded, "routes": {"upstream": "flood"}} | identity],
            "upstreams": {
                "grpc": {"endpoints": f"h2c://{NAME}:{self.streams.grpc_port}"},
                "websocket": {"endpoints": f"{NAME}:{self.streams.websocket_port}"},
                "flood": {"endpoints": f"{NAME}:{self.flood.port}"},
                app: upstream(random.sample(self.replicas, random.randint(3, 4))) | {
                    "concurrency": random.choice(["on", {"limit": 4}]),
                    "breaker": {"window": "2s"}, "health": {"path": "/health"}},
                "steady": upstream(self.replicas)}}))

    async def start(self):
        for server in [self.names, self.streams, self.flood, *self.replicas]:
            await server.start()
        self.configure()
        with open("log", "w") as log:
            self.proxy = await asyncio.create_subprocess_exec(
                PROGRAM, "proxy", "--config", "soak.yaml", stdout=subprocess.PIPE, stderr=log)
        async with asyncio.timeout(PATIENCE):
            while "admin on" not in pathlib.Path("log").read_text():
                await asyncio.sleep(0.1)

    async def stop(self):
        for process in (self.proxy, self.names.process, self.flood.process):
            if process and process.returncode is None:
                process.kill()
                await process.wait()
        await self.streams.grpc_server.stop(0)

    async def read_access_log(self):
        async for text in self.proxy.stdout:
            if b'"request_id"' not in text:
                if b'"reason"' in text:
                    self.flood.note_refusal(json.loads(text))
                continue
            line = json.loads(text)
            if errand := self.books.open.get(line.get("request_id")):
                errand.logged.append(line)
                self.books.counts[f"came over HTTP/{line['http_version']}"] += 1

    async def reload(self, until):
        while not until.is_set():
            sound = random.random() < 0.9
            if sound:
                self.configure()
            else:
                pathlib.Path("soak.yaml").write_text("listeners: [")
            self.proxy.send_signal(signal.SIGHUP)
            self.books.counts["reloads" if sound else "reloads of a bad file"] += 1
            await asyncio.sleep(random.uniform(1, 4))

    async def cause_outages(self, until):
        while not until.is_set():
            await asyncio.sleep(random.uniform(2, 8))
            plight = random.choice(["down", "error", "hang", "slow", "reset"])
            victims = random.sample(self.replicas, random.choice([1, 1, 4]))
            for replica in victims:
                replica.plight = plight
                if plight == "down":
                    replica.stop()
            await asyncio.sleep(random.uniform(1, 3))
            for replica in victims:
                replica.plight = None
                if plight == "down":
                    await replica.start()
            self.books.counts["outages"] += 1

    async def load(self, seconds, rate):
        until = asyncio.Event()
        clients = [Client(self.books, protocol, port, tls)
                   for name, protocol in PROTOCOLS.items()
                   for port, tls in [(self.plain, None),
                                     (self.secure, tls_context(ssl.Purpose.SERVER_AUTH, name))]
                   for _ in range(CLIENTS_OF_A_KIND)]
        async with asyncio.TaskGroup() as tasks:
            for client in clients:
                tasks.create_task(client.run(len(clients) / rate, until))
            for _ in range(STREAMS_OF_A_KIND):
                tasks.create_task(self.streams.call(self.plain, until))
                tasks.create_task(self.streams.chat(self.plain, until))
            tasks.create_task(self.flood.run(self.flooded, until))
            tasks.create_task(self.names.change(until))
            tasks.create_task(self.watch_workers(until))
            tasks.create_task(self.reload(until))
            tasks.create_task(self.cause_outages(until))
            await asyncio.sleep(seconds)
            until.set()

    def status(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(direct.open(f"http://127.0.0.1:{self.admin}/status", timeout=PATIENCE))

    async def watch_workers(self, until):
        while not until.is_set():
            status = await asyncio.to_thread(self.status)
            self.busiest = max(self.busiest, status["worker_busy_ratio"])
            await asyncio.sleep(1)

    def peak_memory(self):
        """Without the program's code, which the ceiling leaves out too."""
        status = pathlib.Path(f"/proc/{self.proxy.pid}/status").read_text()
        peak, code = (int(re.search(name + r":\s+(\d+)", status)[1]) << 10
                      for name in ("VmHWM", "RssFile"))
        return peak - code

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.proxy.pid}/fd"))

    async def rest(self):
        """Returns descriptors and memory, once pooled connections have had time to expire."""
        await asyncio.sleep(8)
        counts = []
        for _ in range(20):  # Health checks come and go.
            counts.append(self.descriptors())
            await asyncio.sleep(0.05)
        status = await asyncio.to_thread(self.status)
        held = status["connections"] + sum(
            upstream["in_flight"] + upstream["queued"] +
            sum(replica["in_flight"] for replica in upstream["replicas"])
            for upstream in status["upstreams"])
        self.books.expect(held == 0, f"permits or connections did not come back: {status}")
        self.books.close()
        return min(counts), status["memory_bytes"] / MIB

    async def fill_bulkheads_and_drain(self):
        """/status does not show a route's permits, so all are taken at once; then comes SIGTERM."""
        clients = [Client(self.books, Http1, port, tls) for _ in range(BULKHEAD) for port, tls in [
            (self.plain, None), (self.secure, tls_context(ssl.Purpose.SERVER_AUTH, "http/1.1"))]]
        barrier = asyncio.Barrier(len(clients) + 1)
        for replica in self.replicas:
            replica.barrier = barrier
        errands = [self.books.new("narrow") for _ in clients]
        async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as tasks:
            for client in clients:
                await client.connect(tasks)
            asked = [tasks.create_task(client.ask(client.link.open(), errand))
                     for client, errand in zip(clients, errands)]
            while barrier.n_waiting < len(clients) and not any(task.done() for task in asked):
                await asyncio.sleep(0.01)
            self.proxy.terminate()
            if barrier.n_waiting == len(clients):
                await asyncio.sleep(0.1)
                await barrier.wait()
        for client, errand in zip(clients, errands):
            self.books.expect(errand.answer.get(":status") == "200", f"no permit for {errand}")
            client.link.close()
        ending = await asyncio.wait_for(self.proxy.wait(), PATIENCE)
        self.books.expect(ending == 0, f"the proxy exited with {ending}")

    async def run(self, seconds, rate):
        await self.start()
        reading = asyncio.create_task(self.read_access_log())
        rounds, rests = max(seconds // 120, 2), []
        while len(rests) < rounds and not self.books.wrongs:
            await self.load(seconds / rounds, rate)
            rests.append(await self.rest())
            print(f"{self.books.counts['requests']:7} requests; at rest, {rests[-1][0]} "
                  f"descriptors and {rests[-1][1]:.1f} MiB", flush=True)
        descriptors, memory = zip(*rests)
        self.books.expect(max(descriptors) == descriptors[0], "descriptors were left open")
        half = len(memory) // 2
        self.books.expect(seconds < 600 or memory[-1] <= max(memory[:half + 1]) * 1.1,
                          "memory grew by over a tenth in the second half")
        peak = self.peak_memory()
        print(f"at the peak, {peak / MIB:.1f} MiB under a ceiling of {self.ceiling // MIB}, "
              f"and a worker {self.busiest:.0%} busy")
        self.books.expect(peak <= 1.5 * self.ceiling, "memory went far past its ceiling")
        self.books.expect(len(self.streams.addresses_used) > 1, "DNS changes were not followed")
        await self.fill_bulkheads_and_drain()
        await reading
        self.books.close()


async def main(seconds, rate, ceiling):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=soak",
                    "-addext", "subjectAltName=DNS:soak", "-keyout", "soak.key", "-out",
                    "soak.pem"], check=True, capture_output=True)
    soak = Soak(ceiling)
    try:
        await soak.run(seconds, rate)
    except BaseException:
        soak.books.wrongs.append("the soak broke off")
        raise
    finally:
        await soak.stop()
        log = pathlib.Path("log").read_text()
        soak.books.counts["breakers opened"] = log.count("breaker opened")
        for what, count in sorted(soak.books.counts.items()):
            print(f"{count:7} {what}")
        if soak.books.wrongs:
            print(log[-6000:], *soak.books.wrongs[:20], sep="\n", file=sys.stderr)
    print(f"{len(soak.books.wrongs):7} things wrong")
    return 1 if soak.books.wrongs else 0


if __name__ == "__main__":
    flags = argparse.ArgumentParser(prog="bench/soak", description=__doc__)
    flags.add_argument("--seconds", type=int, default=1200, help="of load (default: 1200)")
    flags.add_argument("--rate", type=float, default=50, help="checked requests a second (50)")
    flags.add_argument("--ceiling", type=int, default=32, help="on memory, in MiB (32)")
    options = flags.parse_args()
    PROGRAM = os.path.abspath(PROGRAM)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(asyncio.run(main(options.seconds, options.rate, options.ceiling)))
