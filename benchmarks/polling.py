"""Many clients that poll a service, as open web pages and waiting commands do."""

import asyncio
import random
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

_PAUSE_SECONDS = 0.5
_ANSWER_SECONDS = 30


@dataclass
class Polls:
    seconds: list[float] = field(default_factory=list)
    errors: int = 0


def poll(port: int, paths: Sequence[str], clients: int, seconds: float) -> Polls:
    """Each client asks for one of the paths twice a second, on average."""
    polls, end = Polls(), time.monotonic() + seconds

    async def run_all() -> None:
        await asyncio.gather(*(_client(port, paths, random.Random(seed), end, polls) for seed in range(clients)))

    asyncio.run(run_all())
    return polls


async def _client(port: int, paths: Sequence[str], chance: random.Random, end: float, polls: Polls) -> None:
    """On bare streams: a full client would cost more than the service does, and on the same cores."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    while time.monotonic() < end:
        await asyncio.sleep(chance.uniform(0, 2 * _PAUSE_SECONDS))
        started = time.perf_counter()
        try:
            writer.write(f"GET {chance.choice(paths)} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            async with asyncio.timeout(_ANSWER_SECONDS):
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            polls.errors += not head.startswith(b"HTTP/1.1 200")
        except (OSError, EOFError):
            polls.errors += 1
            writer.close()
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
        polls.seconds.append(time.perf_counter() - started)
    writer.close()
