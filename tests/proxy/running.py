"""What the Python tests start: the program that SEAWALL_PROGRAM names, certificates, servers."""

import os
import pathlib
import signal
import socket
import subprocess
import tempfile
import time

START_SECONDS = 60


def make_folder(add_cleanup):
    folder = tempfile.TemporaryDirectory()
    add_cleanup(folder.cleanup)
    return pathlib.Path(folder.name)


def make_identity(folder):
    """Returns the paths of a self-signed certificate for 127.0.0.1, and of its key."""
    pem, key = folder / "host.pem", folder / "host.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=host"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key]
    subprocess.run(command.split() + more, check=True, capture_output=True)
    return pem, key


def start_proxy(configuration, add_cleanup):
    """Returns the process, and the address of its one listener."""
    file = make_folder(add_cleanup) / "seawall.yaml"
    file.write_text(configuration, encoding="utf-8")
    return start_proxy_with(["--config", file], add_cleanup)


def start_proxy_with(flags, add_cleanup):
    command = [os.environ["SEAWALL_PROGRAM"], "proxy", *flags]
    proxy = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    add_cleanup(proxy.communicate)
    add_cleanup(proxy.kill)
    said = ""
    for line in proxy.stderr:
        if "listening on" in line:
            return proxy, "127.0.0.1:" + line.rsplit(":", 1)[1].split()[0]
        said += line
    raise AssertionError("the proxy did not start: " + said)


def reserve_port(add_cleanup):
    """Nobody else is given the port, even while its server is down."""
    holder = socket.socket()
    add_cleanup(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_server(command, port, folder, modules, add_cleanup):
    """Returns the process once it listens. It runs in `folder`, and imports from `modules`."""
    log = folder / "server.log"
    with log.open("w") as file:
        server = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *map(str, command)], cwd=folder,
            env=os.environ | {"PYTHONPATH": str(modules)}, stdout=file, stderr=file,
            start_new_session=True)
    add_cleanup(stop_server, server, port)
    deadline = time.monotonic() + START_SECONDS
    while not listening(port):
        assert server.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.02)
    return server


def stop_server(server, port):
    if server.poll() is None:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        while listening(port):  # Its workers may outlast it by a moment.
            time.sleep(0.02)
