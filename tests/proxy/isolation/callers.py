"""Callers who arrive at random, however the earlier ones have fared, and who hang up."""

import asyncio
import contextlib
import dataclasses
import random


@dataclasses.dataclass(frozen=True)
class Load:
    """Times are in seconds. Each request gets a number for `{}` in its path."""
    path: str
    rate: float
    work: float
    status: int = 200
    tenants: tuple = tuple(f"tenant-{number}" for number in range(10))
    patience: float = 1.5


async def ask(port, load, chance):
    """Returns whether the answer was 200, and in time."""
    request = (f"GET {load.path.format(chance.randrange(100_000))} HTTP/1.1\r\n"
               f"Host: app.test\r\nAuthorization: Bearer {chance.choice(load.tenants)}\r\n"
               f"X-Work: {load.work * chance.uniform(0.7, 1.3)}\r\nX-Status: {load.status}\r\n"
               "Connection: close\r\n\r\n")
    try:
        async with asyncio.timeout(load.patience):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with contextlib.closing(writer):
                writer.write(request.encode())
                return (await reader.read()).startswith(b"HTTP/1.1 200")
    except OSError:
        return False


async def offer(port, load, start, end, seed):
    """Returns when each request was due, counted from now, and whether it succeeded."""
    chance, clock = random.Random(f"{seed} {load}"), asyncio.get_running_loop().time
    origin, due, asked = clock(), start, []
    while (due := due + chance.expovariate(load.rate)) < end:
        await asyncio.sleep(origin + due - clock())
        asked.append((due, asyncio.create_task(ask(port, load, random.Random(chance.random())))))
    return [(due, await answer) for due, answer in asked]
