"""A PostgreSQL server on loopback, and a link that makes it seem further away."""

import contextlib
import os
import pwd
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig.servers import ROOT, free_port

# More than any batch, so that what is sent together is delayed once.
CHUNK_BYTES = 1 << 20
START_SECONDS = 60


@dataclass(frozen=True)
class Postgres:
    programs: Path
    port: int

    def url(self, database: str, via: int | None = None) -> str:
        return f"postgres://bench@127.0.0.1:{via or self.port}/{database}?sslmode=disable"

    def run(self, statement: str) -> str:
        command = [self.programs / "psql", "-XAtc", statement, self.url("postgres")]
        return subprocess.check_output(list(map(str, command)), text=True)


@contextlib.contextmanager
def postgres() -> Iterator[Postgres]:
    """With the default settings, and so full durability. Installs PostgreSQL if it is missing."""
    install = "source scripts/common.sh && install_missing postgresql"
    subprocess.run(["bash", "-c", install], cwd=ROOT, check=True)
    server = Postgres(max(Path("/usr/lib/postgresql").glob("*/bin")), free_port())
    with tempfile.TemporaryDirectory() as folder:
        there: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root.
            there["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(folder, there["user"], -1)
        subprocess.run([server.programs / "initdb", "--pgdata=data", "--username=bench",
                        "--auth=trust", "--no-locale", "--no-sync"], check=True, **there)
        process = subprocess.Popen(
            [server.programs / "postgres", "-D", "data", "--listen_addresses=127.0.0.1",
             f"--port={server.port}", "--unix_socket_directories=", "--log_min_messages=panic"],
            **there)
        try:
            _await_start(server, process)
            yield server
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()


def _await_start(server: Postgres, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while subprocess.call([server.programs / "pg_isready", "-qd", server.url("postgres")]) != 0:
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit("PostgreSQL did not start")
        time.sleep(0.05)


def distant(port: int, round_trip: float) -> int:
    """A port that relays to `port` until the program ends, and adds `round_trip` seconds."""
    listener = socket.create_server(("127.0.0.1", 0))

    def carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        chunk = memoryview(bytearray(CHUNK_BYTES))
        with contextlib.suppress(OSError):
            while size := source.recv_into(chunk):
                if delay:
                    time.sleep(delay)
                sink.sendall(chunk[:size])
            sink.shutdown(socket.SHUT_WR)

    def accept() -> None:
        while True:
            client, _ = listener.accept()
            server = socket.create_connection(("127.0.0.1", port))
            for way in ((client, server, 0), (server, client, round_trip)):
                threading.Thread(target=carry, args=way, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])
