# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Public sample files, which are kept beside the repository, and captures that tests make."""

import struct
from collections.abc import Iterable
from pathlib import Path

import pytest

COUNTRIES = "maxmind/GeoLite2-Country-Test.mmdb"
ASNS = "maxmind/GeoLite2-ASN-Test.mmdb"


def sample(name: str) -> Path:
    path = Path(__file__).parents[2] / "shared/samples" / name
    if not path.exists():
        pytest.skip(f"../shared/samples has no {name}")
    return path


def capture_of(frames: Iterable[bytes], link_type: int = 1, most_bytes: int = 65535) -> bytes:
    return struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, most_bytes, link_type) + b"".join(
        struct.pack("<8xII", min(len(frame), most_bytes), len(frame)) + frame[:most_bytes]
        for frame in frames
    )


def tiny_database() -> bytes:
    """A MaxMind database with one network: 0.0.0.0/1 is in Sweden, and in AS1221."""

    def mapping(**fields: bytes) -> bytes:
        pairs = (bytes([0x40 | len(name)]) + name.encode() + x for name, x in fields.items())
        return bytes([0xE0 | len(fields)]) + b"".join(pairs)

    record = mapping(country=mapping(iso_code=b"\x42SE"), autonomous_system_number=b"\xc2\x04\xc5")
    metadata = mapping(
        node_count=b"\xc1\x01",
        record_size=b"\xa1\x20",
        ip_version=b"\xa1\x04",
        database_type=b"\x44Tiny",
        languages=b"\x00\x04",
        binary_format_major_version=b"\xa1\x02",
        binary_format_minor_version=b"\xa0",
        build_epoch=b"\x01\x02\x01",
        description=mapping(),
    )
    return struct.pack("!II16x", 17, 1) + record + b"\xab\xcd\xefMaxMind.com" + metadata
