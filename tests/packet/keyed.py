# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Datagrams with keys in them, and the check that the program gives each to the right tenant."""

import json
import struct
from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import Any

from balancer import Balancer, backend_name, service
from flows import MANY, Flow, FlowMaker
from frames import SERVICE, endpoint
from key_readers import Name, udp_payload
from program import Action
from rig import RIFFLE, run
from samples import capture_of

ROUNDS = MANY // 50
MEMCACHED_FRAME = b"\x12\x34\0\0\0\1\0\0"


def keyed(key: Any, port: int = 80, **settings: Any) -> dict[str, Any]:
    """With shards of one, so that the backend tells of the tenant."""
    listen = [f"udp://{endpoint(address, port)}" for address in SERVICE.values()]
    return service(16, **{"listen": listen, "key": key, "shard_size": 1, "rows": 4096, **settings})


def query(name: Name, edns: bool = False) -> bytes:
    header = struct.pack("!6H", 0x1234, 0x0100, 1, 0, 0, edns)
    question = b"".join(bytes([len(label)]) + label for label in name) + b"\0\0\1\0\1"
    return header + question + (b"\0\0\x29\x04\xd0" + bytes(6) if edns else b"")


def frame_of(
    flow: Flow, payload: bytes, options: int = 0, ip_cut: int = 0, udp_cut: int = 0
) -> bytes:
    """With that many words of IPv4 options, and lengths that leave out that many bytes."""
    frame = bytearray(flow.first_frame() + payload)
    udp_at = 54 if len(flow.source) == 16 else 34 + 4 * options
    if len(flow.source) == 4:
        frame[14] += options
        frame[34:34] = b"\1" * 4 * options
        struct.pack_into("!H", frame, 16, len(frame) - 14 - ip_cut)
    else:
        struct.pack_into("!H", frame, 18, len(frame) - 54 - ip_cut)
    struct.pack_into("!H", frame, udp_at + 4, 8 + len(payload) - udp_cut)
    return bytes(frame)


def framed(maker: FlowMaker, payloads: Iterable[bytes], port: int = 80) -> list[bytes]:
    """Each from a new client. Some have IPv4 options, and some Ethernet padding."""
    return [
        frame_of(maker.flow("udp")._replace(port=port), payload, maker.choice([0, 0, 0, 1, 10]))
        + maker.randbytes(maker.choice([0, 0, 1, 18]))
        for payload in payloads
    ]


def cut_everywhere(maker: FlowMaker, payload: bytes, port: int = 80) -> list[bytes]:
    """Really cut, and by either length field with the rest still in the frame."""
    frames = framed(maker, (payload[:length] for length in range(len(payload) + 1)), port)
    for cut in range(len(payload) + 1):
        flow = maker.flow("udp")._replace(port=port)
        frames += [frame_of(flow, payload, ip_cut=cut), frame_of(flow, payload, udp_cut=cut)]
    return frames + [frame_of(flow, payload, udp_cut=len(payload) + n) for n in range(1, 9)]


def damaged(random: Random, payload: bytes, favourites: bytes) -> bytes:
    changed = bytearray(payload)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(changed))
        changed[at : at + random.randint(0, 1)] = [random.choice(favourites + random.randbytes(2))]
    return bytes(changed)


def picks(balancer: Balancer, frames: Iterable[bytes]) -> list[str | None]:
    with balancer.program() as program:
        results = [program.run(frame) for frame in frames]
    assert {action for action, _ in results} <= {Action.TX, Action.DROP}
    return [backend_name(output[5]) if action == Action.TX else None for action, output in results]


def explained(balancer: Balancer, frames: Iterable[bytes]) -> Any:
    """By the agent, from a capture."""
    path = balancer.host.directory / "frames.pcap"
    path.write_bytes(capture_of(frames))
    words = ["--json", "--state-dir", str(balancer.agent.state_dir)]
    return json.loads(run(RIFFLE, "explain", *words, path).stdout)


def keyless_count(balancer: Balancer) -> int:
    return sum(each["no_key"]["packets"] for each in balancer.agent.status()["services"])


def assert_tenants(
    balancer: Balancer, frames: Sequence[bytes], tenants: Sequence[str | None]
) -> dict[str | None, list[str]]:
    """The program, `explain` and the counter agree with `tenants`. Returns each one's shard."""
    before = keyless_count(balancer)
    shards: dict[str | None, list[str]] = {}
    for frame, tenant, pick, answer in zip(
        frames, tenants, picks(balancer, frames), explained(balancer, frames), strict=True
    ):
        assert (answer["tenant"], answer["backend"]) == (tenant, pick), frame
        assert answer["shard"] == shards.setdefault(tenant, answer["shard"]), frame
        assert pick in (answer["shard"] or [None]), frame
    assert keyless_count(balancer) - before == tenants.count(None)
    return shards


def assert_read_as(
    balancer: Balancer, frames: Sequence[bytes], reader: Callable[[bytes], str | None]
) -> dict[str | None, list[str]]:
    return assert_tenants(balancer, frames, [reader(udp_payload(frame)) for frame in frames])
