# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""One tenant floods workers of limited capacity, and the others' requests are timed."""

import asyncio
import socket
import time
from collections.abc import Generator
from dataclasses import dataclass
from itertools import cycle, islice
from statistics import quantiles

from demo_parts.fleet import ADDRESS, BYSTANDERS, CULPRIT, Fleet, Layout, program
from rig import Rig, wait_until

CAPACITY_PER_S = 400  # of each worker
FLOOD_PER_S = 10_000
LIMIT_PER_S = 100
DEADLINE_S = 1.0

UDP = {"listen": [f"udp://{ADDRESS}:80"], "check": "none"}
SHARDS = {**UDP, "key": "source", "shard_size": 2}
LAYOUTS = {
    "flood-unsharded": Layout("No sharding", {**UDP, "key": "flow"}),
    "flood-shards": Layout("Shuffle shards of 2", SHARDS),
    "flood-limits": Layout("Shards and limits", {**SHARDS, "limit": {"pps": LIMIT_PER_S}}),
}


@dataclass
class Service:
    """What the other tenants got. The latencies are of the requests that were answered."""

    requests: int
    latencies_ms: list[float]

    @property
    def success(self) -> float:
        return len(self.latencies_ms) / self.requests

    def percentile_ms(self, percent: int) -> float:
        return quantiles(self.latencies_ms, n=100)[percent - 1]


async def request(tenant: str, delay_s: float) -> float | None:
    """One try, from a new port. Returns the milliseconds until its answer."""
    await asyncio.sleep(delay_s)
    with socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as client:
        client.bind((tenant, 0))
        began = time.monotonic()
        client.sendto(b"please", (ADDRESS, 80))
        try:
            await asyncio.wait_for(asyncio.get_running_loop().sock_recv(client, 100), DEADLINE_S)
        except TimeoutError:
            return None
        return 1000 * (time.monotonic() - began)


def survey(fleet: Fleet, seconds: float) -> Service:
    """Every bystander makes a request each second."""

    async def everyone() -> list[float | None]:
        turns = enumerate(islice(cycle(BYSTANDERS), round(seconds * len(BYSTANDERS))))
        return await asyncio.gather(*(request(who, n / len(BYSTANDERS)) for n, who in turns))

    with fleet.client.entered():
        answers = asyncio.run(everyone())
    return Service(len(answers), [ms for ms in answers if ms is not None])


def measure(fleet: Fleet, layout: Layout, seconds: int) -> Service:
    fleet.start(layout)
    wait_until(lambda: survey(fleet, 0.2).success == 1, "everyone to be served before the flood")
    flooder = fleet.client.spawn(*program("flooder.py", CULPRIT, ADDRESS, FLOOD_PER_S, seconds))
    wait_until(lambda: "flooding" in flooder.log, "the flood to begin")
    service = survey(fleet, seconds)
    flooder.wait()
    fleet.stop()
    return service


def floods(layouts: list[Layout], seconds: int) -> Generator[tuple[Layout, Service], None, None]:
    with Rig() as rig:
        fleet = Fleet(rig, program("slow_worker.py", ADDRESS, CAPACITY_PER_S))
        for layout in layouts:
            yield layout, measure(fleet, layout, seconds)
