# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Flows in bulk. scapy is too slow for that, so it builds templates that get patched."""

import os
import struct
from functools import cache
from random import Random
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton
from typing import NamedTuple

from frames import FAMILIES, PROTOCOLS, SERVICE, arriving, endpoint, network, transport

# Lowered under emulation.
MANY = int(os.environ.get("RIFFLE_TEST_FLOWS", "100000"))
SYN, RST, ACK = 0x02, 0x04, 0x10


def pack(address: str) -> bytes:
    return inet_pton(AF_INET6 if ":" in address else AF_INET, address)


def unpack(address: bytes) -> str:
    return inet_ntop(AF_INET if len(address) == 4 else AF_INET6, address)


@cache
def _template(protocol: str, address_len: int) -> tuple[bytes, bytes]:
    """What comes before the addresses, and after the ports."""
    family, source_at = (4, 26) if address_len == 4 else (6, 22)
    frame = arriving(network(family) / transport(protocol, 0))
    return frame[:source_at], frame[source_at + 2 * address_len + 4 :]


class Flow(NamedTuple):
    protocol: str
    source: bytes
    destination: bytes
    source_port: int
    port: int

    def first_frame(self) -> bytes:
        return self.frame(SYN)

    def frame(self, tcp_flags: int) -> bytes:
        """A segment or a datagram. Its checksums are stale, and no balancer reads them."""
        head, tail = _template(self.protocol, len(self.source))
        if self.protocol == "tcp":
            tail = tail[:9] + bytes([tcp_flags]) + tail[10:]
        ports = struct.pack("!HH", self.source_port, self.port)
        return head + self.source + self.destination + ports + tail

    def __str__(self) -> str:
        source = endpoint(unpack(self.source), self.source_port)
        return f"{self.protocol} {source} {endpoint(unpack(self.destination), self.port)}"


class FlowMaker(Random):
    def source(self, family: int) -> bytes:
        if family == 4:
            return bytes([self.randrange(1, 127)]) + self.randbytes(3)
        return b"\x20\x01" + self.randbytes(14)

    def port(self) -> int:
        return self.randrange(1, 65536)

    def flow(self, protocol: str | None = None, family: int | None = None) -> Flow:
        """To port 80 of a service address."""
        family = family or self.choice(FAMILIES)
        protocol = protocol or self.choice(PROTOCOLS)
        return Flow(protocol, self.source(family), pack(SERVICE[family]), self.port(), 80)

    def flows(self, count: int, protocol: str | None = None) -> list[Flow]:
        return [self.flow(protocol) for _ in range(count)]

    def siblings(self, flow: Flow, count: int) -> list[Flow]:
        """Flows that differ from it in source port alone."""
        return [flow._replace(source_port=self.port()) for _ in range(count)]
