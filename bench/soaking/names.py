"""A name whose addresses keep changing, served by dnsmasq."""
import asyncio
import pathlib
import random
import signal
import subprocess

from soaking.peers import reserve_port

NAME = "pool.test."
ADDRESSES = ["127.0.0.2", "127.0.0.3", "127.0.0.4"]


class NameServer:
    """Servers listen on all of the addresses, so no change excuses a failure."""

    def __init__(self, books):
        self.books = books
        self.holder = reserve_port()
        self.port = self.holder.getsockname()[1]
        self.hosts = pathlib.Path("hosts").absolute()
        self.process = None

    def publish(self, addresses):
        draft = self.hosts.with_suffix(".new")
        draft.write_text("".join(f"{address} {NAME[:-1]}\n" for address in addresses))
        draft.replace(self.hosts)

    async def start(self):
        self.publish(ADDRESSES[:1])
        self.process = await asyncio.create_subprocess_exec(
            "/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv",
            "--no-hosts", "--local=/test/", "--bind-interfaces", "--listen-address=127.0.0.1",
            f"--port={self.port}", f"--addn-hosts={self.hosts}", stderr=subprocess.DEVNULL)

    async def change(self, until):
        while not until.is_set():
            await asyncio.sleep(random.uniform(1, 3))
            self.publish(random.sample(ADDRESSES, random.randint(1, 2)))
            self.process.send_signal(signal.SIGHUP)
            self.books.counts["DNS changes"] += 1
