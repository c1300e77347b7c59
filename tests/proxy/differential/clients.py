"""Real clients. Each makes a list of requests, and returns an `Answer` or `BROKEN` for each."""

import base64
import collections
import contextlib
import dataclasses
import hashlib
import http.client
import json
import pathlib
import ssl
import subprocess
import time

HERE = pathlib.Path(__file__).resolve().parent
PATIENCE = 60
BROKEN = "no whole answer"
# What concerns one connection or one moment, and what a proxy is meant to add.
NOT_COMPARED = ("connection", "content-length", "date", "keep-alive", "transfer-encoding", "via",
                "seawall-")

Answer = collections.namedtuple("Answer", "status fields start size digest")


@dataclasses.dataclass(frozen=True)
class Way:
    """How a server or a proxy is reached."""
    scheme: str
    version: str
    port: int

    @property
    def url(self):
        return f"{self.scheme}://127.0.0.1:{self.port}"


def answer_to(request, status, fields, body):
    fields = [(name.lower(), value) for name, value in fields]
    # Sorted by name alone, since the order of a repeated field's values has a meaning.
    compared = sorted((field for field in fields if not field[0].startswith(NOT_COMPARED) or
                       (request.method, field[0]) == ("HEAD", "content-length")),
                      key=lambda field: field[0])
    return Answer(status, compared, body[:2000].partition(b"\n")[0], len(body),
                  hashlib.sha1(body).hexdigest())


def pieces_of(request, folder):
    noise = (folder / "noise").read_bytes()
    return [noise[:size] for size in request.body]


def curl(way, requests, folder):
    """A connection for each request."""
    protocol = {"http1": "--http1.1",
                "http2": "--http2" if way.scheme == "https" else "--http2-prior-knowledge"}

    def ask(request):
        command = ["curl", "--disable", "--silent", "--noproxy", "*", "--insecure", "--globoff",
                   "--max-time", str(PATIENCE), protocol[way.version], way.url + request.target,
                   "--write-out", "%{stderr}%{http_code} %{header_json}",
                   *(f"-H{name}: {value}" for name, value in request.fields)]
        command += ["--head", "-o/dev/null"] if request.method == "HEAD" else ["-X", request.method]
        if request.body:
            command += ["-T-"] if request.chunked else ["--data-binary", "@-"]
            command += ["-HExpect: 100-continue" if request.expects_continue else "-HExpect:"]
        done = subprocess.run(command, input=b"".join(pieces_of(request, folder)),
                              capture_output=True, check=False)
        if done.returncode != 0:
            return BROKEN
        status, fields = done.stderr.decode("latin-1").split(" ", 1)
        return answer_to(request, int(status), [
            (name, value.strip()) for name, values in json.loads(fields, strict=False).items()
            for value in values], done.stdout)

    return [ask(request) for request in requests]


def python(way, requests, folder):
    """One connection, for as long as it lasts."""
    if way.scheme == "https":
        trust = ssl.create_default_context(cafile=folder / "host.pem")
        connection = http.client.HTTPSConnection("127.0.0.1", way.port, timeout=PATIENCE,
                                                 context=trust)
    else:
        connection = http.client.HTTPConnection("127.0.0.1", way.port, timeout=PATIENCE)

    def paced(request):
        for piece in pieces_of(request, folder):
            yield piece
            time.sleep(request.gap)

    def ask(request):
        fields = dict(request.fields)
        if request.body and not request.chunked:
            fields["content-length"] = str(sum(request.body))
        try:
            connection.request(request.method, request.target,
                               paced(request) if request.body else None, fields)
            response = connection.getresponse()
            return answer_to(request, response.status, response.getheaders(), response.read())
        except (OSError, http.client.HTTPException):
            connection.close()
            return BROKEN

    with contextlib.closing(connection):
        return [ask(request) for request in requests]


def node(way, requests, folder):
    """All at once, on three connections or on one of HTTP/2."""
    results = json.loads(subprocess.run(
        ["node", HERE / "client.js", way.url, way.version], cwd=folder, stdout=subprocess.PIPE,
        input=json.dumps([dataclasses.asdict(request) for request in requests]).encode(),
        timeout=PATIENCE, check=True).stdout)
    return [answer_to(request, *result[:2], base64.b64decode(result[2])) if result else BROKEN
            for request, result in zip(requests, results)]


VERSIONS = {curl: ("http1", "http2"), python: ("http1",), node: ("http1", "http2")}
