"""admin.py PROGRAM prints the metrics with their labels, and the fields of /status."""

import json
import re
import socket
import subprocess
import sys
import tempfile
import urllib.request

TOKEN = "t" * 16
# With all that makes a metric or a field appear.
CONFIGURATION = {
    "admin": {"address": 0, "token": TOKEN},
    "listeners": {"address": 0, "routes": {"upstream": "app"}},
    "upstreams": {"app": {
        "endpoints": "unix:/nonexistent", "concurrency": {"limit": 1}, "health": {"path": "/"}}}}
CONTROLS = {"breaker": "force: open", "fault": "delay: 1ms", "admission": "share: 50%"}


def ask(address, path, order=None):
    request = urllib.request.Request(
        f"http://{address}{path}", order and order.encode(), {"Authorization": f"Bearer {TOKEN}"},
        method="PUT" if order else "GET")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return answer.read().decode()


def metrics(text):
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.M):
        labels = re.search(rf"^{name}(_count)?(\{{.*\}})? ", text, re.M)[2] or ""
        yield " ".join([kind, name, *re.findall(r'(\w+)="', labels)])


def fields(path, value):
    if isinstance(value, list):
        for each in value:
            yield from fields(path + "[]", each)
    elif isinstance(value, dict) and value:
        for name, each in value.items():
            yield from fields(f"{path}.{name}", each)
    else:
        yield path


with tempfile.NamedTemporaryFile("w") as file:
    json.dump(CONFIGURATION, file)
    file.flush()
    command = [sys.argv[1], "proxy", "--config", file.name]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            ports = {}
            while len(ports) < 2:
                if found := re.search(r"(admin|listening) on .*:(\d+)", next(proxy.stderr)):
                    ports[found[1]] = int(found[2])
            admin = f"127.0.0.1:{ports['admin']}"
            with socket.create_connection(("127.0.0.1", ports["listening"])) as client:
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")  # So that there is an operation.
                client.recv(1)
            for control, order in CONTROLS.items():
                ask(admin, f"/upstreams/app/{control}", order)
            print(*metrics(ask(admin, "/metrics")), sep="\n")
            print(*fields("status", json.loads(ask(admin, "/status"))), sep="\n")
        finally:
            proxy.kill()
