# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Traffic at a set rate: from the kernel where it must be fast, and otherwise from here."""

import ctypes
import os
import struct
import time
from collections.abc import Sequence
from ctypes import byref, c_int, c_void_p
from dataclasses import dataclass
from ipaddress import IPv4Address
from itertools import cycle, islice

from flows import Flow, pack
from frames import SERVICE
from program import Action, Program, checked, libbpf
from rig import RIFFLE

FIRST_SOURCE = IPv4Address("10.0.0.1")
SENDER = RIFFLE.parent / "tests/packet/crowd.bpf.o"


def flow_from(source: object, protocol: str = "udp", port: int = 40000) -> Flow:
    return Flow(protocol, pack(str(source)), pack(SERVICE[4]), port, 80)


def _store(sender: c_void_p, name: bytes, value: bytes) -> None:
    fd = checked(libbpf.bpf_object__find_map_fd_by_name(sender, name))
    checked(libbpf.bpf_map_update_elem(fd, byref(c_int(0)), value, ctypes.c_uint64(0)))


@dataclass
class Crowd:
    """Sources count up from FIRST_SOURCE, the loud ones first."""

    pps: int  # 200,000 or more
    loud_sources: int = 1
    loud_percent: int = 100
    quiet_sources: int = 0

    def _settings(self, frame: bytes, seed: int) -> bytes:
        sources = (int(FIRST_SOURCE), self.loud_sources, self.quiet_sources, self.loud_percent)
        return struct.pack("3Q4I12s4x", seed, 0, 10**9 // self.pps, *sources, frame)

    def send(self, program: Program, seconds: float, cpu: int | None = None) -> tuple[float, float]:
        """Returns when it began and ended. With `cpu`, the calling thread stays there."""
        if cpu is not None:
            os.sched_setaffinity(0, {cpu})
        frame = flow_from(FIRST_SOURCE).first_frame()
        libbpf.bpf_object__open.restype = libbpf.bpf_object__next_program.restype = c_void_p
        sender = c_void_p(libbpf.bpf_object__open(bytes(SENDER)))
        assert sender, "run `make unit-tests`"
        try:
            checked(libbpf.bpf_object__load(sender))
            _store(sender, b"subject", struct.pack("i", program.fd))
            _store(sender, b".bss", self._settings(frame, cpu or 0))
            fd = libbpf.bpf_program__fd(c_void_p(libbpf.bpf_object__next_program(sender, None)))
            with Program.of_descriptor(fd) as feeder:
                began = time.monotonic()
                action, _ = feeder.run(frame, repeat=round(self.pps * seconds))
                assert action != Action.ABORTED
                return began, time.monotonic()
        finally:
            libbpf.bpf_object__close(sender)


def passing_rates(
    program: Program, frames: Sequence[bytes], pps: int, seconds: float
) -> list[float]:
    """Sends each frame that often, and returns how many of each were forwarded in a second."""
    passed = [0] * len(frames)
    began = time.monotonic()
    turns = islice(cycle(enumerate(frames)), round(pps * seconds) * len(frames))
    for turn, (index, frame) in enumerate(turns):
        if (early_s := began + turn / len(frames) / pps - time.monotonic()) > 0:
            time.sleep(early_s)
        passed[index] += program.run(frame)[0] == Action.TX
    elapsed_s = time.monotonic() - began
    return [count / elapsed_s for count in passed]
