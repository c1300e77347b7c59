"""Requests that are drawn from a seed."""

import base64
import dataclasses
import json

# On both sides of the sizes at which a proxy's buffers and HTTP/2's frames and windows end.
SIZES = [1, 100, 4096, 16_385, 65_536, 70_000, 300_000]
PATHS = ["", "items/42", "a%2Fb/c%20d", "a//b/", "a;v=1/b", "caf%C3%A9", "a.b/..c/~d"]
QUERIES = ["", "?a=1&a=2&b", "?q=%zz+%2f&r=/../?", "?" + "long=x&" * 200]
REQUEST_FIELDS = [
    ("accept-encoding", "gzip, br"), ("authorization", "Bearer abc.def"), ("cookie", "a=1; b=2"),
    ("cache-control", "no-cache"), ("if-none-match", 'W/"1", "2"'), ("range", "bytes=0-9"),
    ("origin", "http://app.test"), ("x-long", "v" * 3000), ("x-list", 'a,b ,  "c, d"')]
RESPONSE_FIELDS = [
    ("set-cookie", "a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT"), ("set-cookie", "b=2; HttpOnly"),
    ("cache-control", "max-age=60"), ("etag", 'W/"1"'), ("vary", "accept-encoding"),
    ("x-empty", ""), ("x-list", 'a,b ,  "c, d"'), ("www-authenticate", 'Basic realm="a"')]


@dataclasses.dataclass
class Request:
    method: str
    target: str
    # The status that the server gives, or None if it breaks off.
    status: int | None
    fields: list
    # The size of each piece, and the seconds after each.
    body: list = dataclasses.field(default_factory=list)
    gap: float = 0
    chunked: bool = False
    expects_continue: bool = False


def some_sizes(random, at_least):
    return random.choices(SIZES, k=random.randint(at_least, 3))


def with_upload(random, request):
    request.body, request.gap = some_sizes(random, 1), random.choice([0, 0, 0.02])
    request.chunked, request.expects_continue = random.random() < 0.4, random.random() < 0.3
    request.fields.append(("content-type", "application/octet-stream"))
    return request


def planned(random, method, status=200, fields=(), **changes):
    """A request to the application of app.py."""
    bodiless = status in (204, 304)
    plan = {"status": status, "pieces": some_sizes(random, 0), "gap": 0, "gzip": False, "cut": 0,
            "length": not bodiless and random.random() < 0.5,
            "fields": [*random.sample(RESPONSE_FIELDS, 3), *fields]} | changes
    encoded = base64.urlsafe_b64encode(json.dumps(plan).encode()).decode()
    request = Request(method, f"/{encoded}/{random.choice(PATHS)}{random.choice(QUERIES)}",
                      None if plan["cut"] else status,
                      [("host", "app.test"), *random.sample(REQUEST_FIELDS, 3)])
    return with_upload(random, request) if method in ("POST", "PUT", "PATCH") else request


def for_application(random):
    """One of each kind, in any order."""
    def write():
        return random.choice(["POST", "PUT", "PATCH"])

    requests = [
        planned(random, "GET"),
        planned(random, "HEAD", length=True),
        planned(random, "POST", 201),
        planned(random, write()),
        planned(random, random.choice(["DELETE", "OPTIONS"]), 204),
        planned(random, "GET", 304),
        planned(random, random.choice(["GET", write()]), gzip=True),
        planned(random, "GET", fields=[("content-type", "text/event-stream")], length=False,
                pieces=[20] * 3, gap=0.02),
        planned(random, random.choice(["GET", write()]), random.choice([301, 302, 303, 307, 308]),
                [("location", random.choice(["/login?next=%2F", "../up", "http://app.test/a"]))]),
        planned(random, random.choice(["GET", write()]), random.choice([400, 401, 404, 409, 422])),
        planned(random, random.choice(["GET", "POST"]), random.choice([429, 500, 503]),
                [("retry-after", "120")]),
        planned(random, "GET", cut=1, gap=0.02),
    ]
    random.shuffle(requests)
    return requests


def for_files(random):
    """For nginx, which has "noise", "page.html", "folder" and "upload"."""
    def request(method, target, status, *fields):
        return Request(method, target, status, [("host", "app.test"), *fields])

    start = random.randrange(100_000)
    requests = [
        request("GET", "/noise", 200),
        request("HEAD", "/noise", 200),
        request("GET", "/noise", 206, ("range", f"bytes={start}-{start + random.choice(SIZES)}")),
        request("GET", "/noise", 416, ("range", "bytes=99999999-")),
        request("GET", "/noise", 304, ("if-none-match", "*")),
        request("GET", "/page.html", 200, ("accept-encoding", "gzip")),
        request("GET", "/folder" + random.choice(QUERIES), 301),
        request("GET", "/absent/" + random.choice(PATHS), 404),
        with_upload(random, request("PUT", "/upload", 204)),
    ]
    random.shuffle(requests)
    return requests
