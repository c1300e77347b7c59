"""Load from wrk and h2load."""

import re
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from rig.proxies import Scheme
from rig.servers import LOAD_CPU, Server, on_cpu

HEADERS = ["-H", "User-Agent: shop/1.0", "-H", "Accept: application/json",
           "-H", "X-Request-Id: 0123456789abcdef0123456789abcdef"]

# A script for wrk: payments, each under a new idempotency key that is as scattered as a UUID.
FRESH_KEYS = """
    local urandom = io.open("/dev/urandom", "rb")
    function request()
      local key = ("%02X"):rep(8):format(urandom:read(8):byte(1, 8))
      return wrk.format("POST", "/charges", {["Idempotency-Key"] = key}, '{"cents": 500}')
    end"""


def varied(operations: int, callers: int) -> str:
    """A script for wrk: any of so many operations, each with an id, from any of so many callers."""
    return f"""
        local function word(number)
          return "go" .. tostring(number):gsub("%d", function(d) return ("%c"):format(107 + d) end)
        end
        local requests, next = {{}}, 0
        function init()
          for number = 1, 50000 do
            local operation = math.random(0, {operations - 1})
            wrk.headers["Authorization"] = ("Bearer %032x"):format(number % {callers})
            requests[number] = wrk.format(nil, ("/api/%s/%d/%s"):format(
              word(operation % 20), math.random(1e6), word(math.floor(operation / 20))))
          end
        end
        function request()
          next = next % #requests + 1
          return requests[next]
        end"""


@dataclass(frozen=True)
class Tally:
    served: int
    refused: int
    # The server's, while the load ran.
    cpu_seconds: float
    report: str = field(repr=False)

    def all_served(self) -> int:
        """How many were served. Ends the run if any was not."""
        if self.refused or not self.served:
            raise SystemExit(f"{self.refused} requests failed, and {self.served} were served")
        return self.served

    def microseconds_each(self) -> float:
        return self.cpu_seconds * 1e6 / self.all_served()


def _run(server: Server, *command: str | Path) -> tuple[str, float]:
    before = server.cpu_seconds()
    report = subprocess.check_output(on_cpu(LOAD_CPU, *command), text=True)
    return report, server.cpu_seconds() - before


def _count(pattern: str, report: str) -> int:
    found = re.search(pattern, report)
    return int(found[1]) if found else 0


def wrk(server: Server, *options: str | Path, scheme: Scheme = "http", connections: int = 64,
        seconds: int = 1) -> Tally:
    report, cpu = _run(server, "wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=1m",
                       *HEADERS, *options, f"{scheme}://127.0.0.1:{server.port}/item")
    if "Socket errors" in report:
        raise SystemExit(f"connections failed:\n{report}")
    refused = _count(r"Non-2xx or 3xx responses: (\d+)", report)
    return Tally(_count(r"(\d+) requests in", report) - refused, refused, cpu, report)


def _so_far(server: Server, admin: int) -> tuple[int, int, float]:
    """Requests, refusals and processor time."""
    with urllib.request.urlopen(f"http://127.0.0.1:{admin}/metrics") as page:
        text = page.read().decode()
    requests, refusals = (
        sum(map(int, re.findall(rf"^seawall_{name}_total\S* (\d+)", text, re.MULTILINE)))
        for name in ("requests", "refusals"))
    return requests, refusals, server.cpu_seconds()


def steady_wrk(server: Server, admin: int, *options: str | Path, connections: int) -> Tally:
    """The 3 s after the first 4, by when all have connected and the limit has settled."""
    with ThreadPoolExecutor() as background:
        load = background.submit(wrk, server, *options, connections=connections, seconds=8)
        time.sleep(4)
        before = _so_far(server, admin)
        time.sleep(3)
        after = _so_far(server, admin)
        refused = after[1] - before[1]
        served = after[0] - before[0] - refused
        return Tally(served, refused, after[2] - before[2], load.result().report)


def h2load(server: Server, requests: int, *options: str | Path) -> Tally:
    report, cpu = _run(server, "h2load", f"-n{requests}", *HEADERS, *options,
                       f"http://127.0.0.1:{server.port}/item")
    served = _count(r"status codes: (\d+) 2xx", report)
    return Tally(served, requests - served, cpu, report)
