"""gRPC calls and WebSockets, whose messages must come back unchanged. Their servers never fail."""
import asyncio
import random

import grpc
import websockets

from soaking.errands import SIZES
from soaking.names import ADDRESSES
from soaking.peers import PATIENCE, reserve_port

GOING_AWAY = 1001


def some_messages():
    return [random.randbytes(random.choice(SIZES)) for _ in range(random.randint(1, 10))]


async def pause():
    await asyncio.sleep(random.uniform(0, 0.2))


class Streams:
    def __init__(self, books):
        self.books = books
        self.holders = [reserve_port() for _ in range(2)]
        self.grpc_port, self.websocket_port = (held.getsockname()[1] for held in self.holders)
        self.addresses_used = set()
        self.grpc_server = grpc.aio.server()

    async def start(self):
        async def echo_call(requests, _context):
            async for request in requests:
                yield request

        async def echo_socket(socket):
            self.addresses_used.add(socket.local_address[0])
            try:
                async for message in socket:
                    await socket.send(message)
            except websockets.ConnectionClosed:
                pass

        self.grpc_server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(
            "soak.Echo", {"Talk": grpc.stream_stream_rpc_method_handler(echo_call)})])
        for address in ADDRESSES:
            self.grpc_server.add_insecure_port(f"{address}:{self.grpc_port}")
        await self.grpc_server.start()
        await websockets.serve(echo_socket, ADDRESSES, self.websocket_port)

    async def call(self, port, until):
        options = [("grpc.enable_http_proxy", 0)]
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}", options) as channel:
            while not until.is_set():
                await self.call_once(channel.stream_stream("/soak.Echo/Talk")(timeout=PATIENCE))
                await pause()

    async def call_once(self, call):
        try:
            for message in some_messages():
                await call.write(message)
                self.books.expect(await call.read() == message, "a gRPC message came back changed")
                await pause()
            if random.random() < 0.1:
                call.cancel()
                return
            await call.done_writing()
        except (grpc.aio.AioRpcError, asyncio.InvalidStateError):
            pass
        if await call.code() == grpc.StatusCode.OK:
            self.books.counts["gRPC calls"] += 1
        else:
            self.books.counts["gRPC calls refused"] += 1
            trailers = list(await call.trailing_metadata())
            self.books.expect(("seawall-outcome", "not-sent") in trailers,
                              f"a gRPC call failed: {await call.details()}")

    async def chat(self, port, until):
        while not until.is_set():
            try:
                async with asyncio.timeout(PATIENCE):
                    await self.chat_once(f"ws://127.0.0.1:{port}/chat")
                self.books.counts["WebSockets"] += 1
            except websockets.InvalidStatusCode as refusal:
                self.books.counts["WebSockets refused"] += 1
                self.books.expect(refusal.headers.get("seawall-outcome") == "not-sent",
                                  f"a WebSocket failed: {refusal}")
            except websockets.ConnectionClosed as ending:
                self.books.counts["WebSockets sent away by a reload"] += 1
                self.books.expect(ending.rcvd and ending.rcvd.code == GOING_AWAY,
                                  f"a WebSocket was cut: {ending}")
            await pause()

    async def chat_once(self, url):
        async with websockets.connect(url, compression=None) as socket:
            for message in some_messages():
                await socket.send(message)
                self.books.expect(await socket.recv() == message, "a message came back changed")
                await pause()
