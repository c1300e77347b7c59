"""One application for gunicorn and uvicorn; app.js is the same for Node.

The first segment of a path is the plan of its answer, as JSON in base64. The body begins with what
the application saw of the request, and goes on with pieces of the file "noise".
"""

import asyncio
import base64
import gzip
import hashlib
import json
import pathlib
import time

NOISE = pathlib.Path("noise").read_bytes()
# What concerns one connection, and what a proxy is meant to add.
NOT_COMPARED = ("connection", "content-length", "expect", "te", "transfer-encoding", "via",
                "x-forwarded-", "seawall-", "cdn-loop")


class CutShort(Exception):
    pass


def answer(method, target, fields, body):
    """Returns the plan, the response's fields and the pieces of its body."""
    plan = json.loads(base64.urlsafe_b64decode(target.split("/")[1]))
    compared = sorted(field for field in fields if not field[0].startswith(NOT_COMPARED))
    seen = json.dumps([method, target, compared, hashlib.sha1(body).hexdigest()]).encode()
    pieces = [seen + b"\n", *(NOISE[:size] for size in plan["pieces"])]
    head = [tuple(field) for field in plan["fields"]]
    if plan["gzip"]:
        pieces = [gzip.compress(b"".join(pieces), 1, mtime=0)]
        head.append(("content-encoding", "gzip"))
    if plan["length"]:
        head.append(("content-length", str(sum(map(len, pieces)) + plan["cut"])))
    return plan, head, [] if method == "HEAD" or plan["status"] in (204, 304) else pieces


def wsgi(environ, start_response):
    fields = [(name.removeprefix("HTTP_").lower().replace("_", "-"), value)
              for name, value in environ.items() if name.startswith(("HTTP_", "CONTENT_"))]
    plan, head, pieces = answer(environ["REQUEST_METHOD"], environ["RAW_URI"], fields,
                                environ["wsgi.input"].read())
    start_response(f"{plan['status']} As Planned", head)
    for piece in pieces:
        yield piece
        time.sleep(plan["gap"])
    if plan["cut"]:
        raise CutShort


async def asgi(scope, receive, send):
    if scope["type"] == "websocket":
        return await echo_messages(receive, send)
    body, more = b"", True
    while more:
        event = await receive()
        body, more = body + event.get("body", b""), event.get("more_body")
    fields = [(name.decode(), value.decode("latin-1")) for name, value in scope["headers"]]
    target = (scope["raw_path"] + b"?" + scope["query_string"]).decode()
    plan, head, pieces = answer(scope["method"], target, fields, body)
    await send({"type": "http.response.start", "status": plan["status"],
                "headers": [(name.encode(), value.encode("latin-1")) for name, value in head]})
    for piece in pieces:
        await send({"type": "http.response.body", "body": piece, "more_body": True})
        await asyncio.sleep(plan["gap"])
    if plan["cut"]:
        raise CutShort
    await send({"type": "http.response.body"})


async def echo_messages(receive, send):
    await receive()
    await send({"type": "websocket.accept", "subprotocol": "echo"})
    while (event := await receive())["type"] == "websocket.receive":
        if event.get("text") == "bye":
            return await send({"type": "websocket.close", "code": 4001})
        await send(event | {"type": "websocket.send"})
