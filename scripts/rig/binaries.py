# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Copies of the riffle binary whose XDP program differs, to upgrade to."""

import re
from pathlib import Path

from rig.agent import RIFFLE
from rig.process import run

OBJECT = RIFFLE.parent / "bpf/balancer.linked.o"


def _patched(path: Path, section: str, ending: bytes) -> Path:
    """Overwrites the end of a section of the embedded object."""
    sections = run("readelf", "--sections", "--wide", OBJECT).stdout
    [(offset, size)] = re.findall(rf"\] {section} +PROGBITS +\w+ (\w+) (\w+)", sections)
    binary = bytearray(RIFFLE.read_bytes())
    end = binary.index(OBJECT.read_bytes()) + int(offset, 16) + int(size, 16)
    binary[end - len(ending) : end] = ending
    path.write_bytes(binary)
    path.chmod(0o755)
    return path


def another(directory: Path) -> Path:
    return _patched(directory / "riffle-another", "license", b"MIT/GPL\0")


def unloadable(directory: Path) -> Path:
    """Its last instruction is one that the verifier does not know."""
    return _patched(directory / "riffle-unloadable", "xdp", b"\xff" + bytes(7))
