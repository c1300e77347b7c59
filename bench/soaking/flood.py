"""Bursts from h2load to nginx, which take all the processor time and memory that they can get."""
import asyncio
import pathlib
import random
import re
import subprocess

from soaking.names import ADDRESSES
from soaking.peers import reserve_port

BURST_SECONDS = 4
EXCUSES = ("memory_ceiling", "shed")
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events { worker_connections 1000; }
http {
  access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .; sendfile on; keepalive_requests 1000000;
  server { root .; %s }
}"""


class Flood:
    def __init__(self, books):
        self.books = books
        self.holder = reserve_port()
        self.port = self.holder.getsockname()[1]
        self.process = None

    async def start(self):
        folder = pathlib.Path("flood").absolute()
        folder.mkdir()
        # Large enough that the access log's reader keeps up with a saturated proxy.
        (folder / "small").write_bytes(bytes(64 << 10))
        (folder / "large").write_bytes(bytes(1 << 20))
        pathlib.Path("nginx.conf").write_text(
            NGINX % "".join(f"listen {address}:{self.port};" for address in ADDRESSES))
        self.process = await asyncio.create_subprocess_exec(
            "/usr/sbin/nginx", "-e", "stderr", "-p", folder.parent, "-c", "nginx.conf")

    async def burst(self, url, *flags):
        load = await asyncio.create_subprocess_exec(
            "h2load", f"-D{BURST_SECONDS}", *flags, url, stdout=subprocess.PIPE)
        report = (await load.communicate())[0].decode()
        served, refused, broken = (int(re.search(rf"(\d+) {word}", report)[1])
                                   for word in ("2xx", "5xx", "errored"))
        self.books.expect(broken == 0, f"requests of a flood had no answer: {report}")
        return served, refused

    def note_refusal(self, line):
        """Takes a line of the access log. nginx never fails, so only the load is an excuse."""
        if line.get("path", "").startswith("/flood/"):
            self.books.counts[f"refused for {line['path']} as {line['reason']}"] += 1
            self.books.expect(line["reason"] in EXCUSES, f"a flood was refused: {line}")

    async def run(self, port, until):
        """Each burst has no pause between requests, and comes with 400 downloads that stall."""
        base = f"https://127.0.0.1:{port}/flood"
        while not until.is_set():
            shape = random.choice([("-c8", "-m8"), ("-c64", "--h1")])
            (served, refused), _ = await asyncio.gather(
                self.burst(f"{base}/small", *shape),
                self.burst(f"{base}/large", "-c4", "-m100", "--window-bits=0"))
            self.books.expect(served > 0, "a flood was not served at all")
            self.books.counts["served in floods"] += served
            self.books.counts["refused in floods"] += refused
            await asyncio.sleep(random.uniform(0, 2))
