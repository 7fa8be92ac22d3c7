# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Whose datagram is it? Read the plain way, and sharing nothing with Riffle. None is "no key"."""

import base64
import re
import struct
from collections.abc import Mapping
from functools import cache
from pathlib import Path

Name = tuple[bytes, ...]

SUFFIX_LIST = Path("/usr/share/publicsuffix/public_suffix_list.dat")
KEY_FIRST = b"get gets set add cas replace append prepend delete incr decr touch".split()
KEY_SECOND = b"gat gats".split()
META = b"mg ms md ma me".split()


def udp_payload(frame: bytes) -> bytes:
    packet = frame[14:]
    if packet[0] >> 4 == 4:
        datagram = packet[4 * (packet[0] & 15) : int.from_bytes(packet[2:4])]
    else:
        datagram = packet[40 : 40 + int.from_bytes(packet[4:6])]
    return datagram[8 : int.from_bytes(datagram[4:6])]


def name_of(text: str) -> Name:
    return tuple(
        label.encode() if label.isascii() else b"xn--" + label.encode("punycode")
        for label in text.lower().split(".")
        if label
    )


def name_text(name: Name) -> str:
    """As in a zone file."""

    def escaped(byte: int) -> str:
        if byte in b'"().;\\@$':
            return "\\" + chr(byte)
        return chr(byte) if 32 < byte < 127 else f"\\{byte:03}"

    return ".".join("".join(map(escaped, label)) for label in name) or "."


@cache
def suffix_rules() -> dict[Name, bool]:
    """True for an exception."""
    lines = [line.split()[0] for line in SUFFIX_LIST.read_text().splitlines() if line.strip()]
    return {name_of(rule.lstrip("!")): rule[0] == "!" for rule in lines if rule[:2] != "//"}


def registrable(name: Name) -> Name:
    """A public suffix stands for itself."""
    rules = suffix_rules()
    for start in range(len(name)):
        if rules.get(name[start:]):
            return name[start:]
        if name[start:] in rules or (b"*", *name[start + 1 :]) in rules:
            return name[max(start - 1, 0) :]
    return name[-2:]


def question_name(message: bytes) -> Name | None:
    labels, rest = [], message[12:]
    while rest and 0 < rest[0] < 64:
        labels.append(rest[1 : 1 + rest[0]].lower())
        rest = rest[1 + rest[0] :]
    fits = sum(1 + len(label) for label in labels) < 255
    return tuple(labels) if any(message[4:6]) and fits and len(rest) >= 5 and not rest[0] else None


def dns_tenant(message: bytes, zones: Mapping[Name, str]) -> str | None:
    name = question_name(message)
    if name is None:
        return None
    listed = (zones[name[start:]] for start in range(len(name) + 1) if name[start:] in zones)
    return next(listed, None) or name_text(registrable(name))


def _decoded(key: bytes) -> bytes:
    letters = key.partition(b"=")[0]
    if len(key) > 250 or not re.fullmatch(rb"[A-Za-z0-9+/]*", letters):
        return b""
    return base64.b64decode(letters + b"A" * (-len(letters) % 4))[: len(letters) * 3 // 4]


def _text_key(request: bytes) -> bytes:
    line, newline, _ = request.partition(b"\n")
    words = line.removesuffix(b"\r").split(b" ") if newline else line.split(b" ")[:-1]
    command, first, second, *_ = [word for word in words if word] + [b""] * 3
    if command in META:
        flags = [word for word in line.split(b" ") if word][2:]
        if any(flag.startswith(b"b") for flag in flags):
            return _decoded(first)
        return first if newline else b""
    return first if command in KEY_FIRST else second if command in KEY_SECOND else b""


def _binary_key(request: bytes) -> bytes:
    key_len, extras_len = struct.unpack_from("!2xHB", request.ljust(5, b"\0"))
    key = request[24 + extras_len :][:key_len]
    return key if len(key) == key_len else b""


def memcached_tenant(datagram: bytes, listed: Mapping[bytes, str]) -> str | None:
    request = datagram[8:]
    key = _binary_key(request) if request[:1] == b"\x80" else _text_key(request)
    if any(datagram[2:4]) or not 1 <= len(key) <= 250:
        return None
    tag, closed, _ = key.partition(b"{")[2].partition(b"}")
    key = tag if tag and closed else key
    text = "".join(chr(x) if 32 < x < 127 and x != ord("\\") else f"\\x{x:02x}" for x in key)
    return listed.get(key, text)


def payload_tenant(payload: bytes, offset: int, mask: bytes) -> str | None:
    key = payload[offset : offset + len(mask)]
    if len(key) < len(mask):
        return None
    return bytes(byte & bits for byte, bits in zip(key, mask, strict=True)).hex()
