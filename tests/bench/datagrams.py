# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Seeded zones, cache keys and the datagrams that carry them."""

import struct
from functools import cache
from random import Random
from string import ascii_lowercase

SUFFIXES = {"com": 50, "net": 6, "org": 6, "de": 8, "co.uk": 6, "com.br": 3, "io": 3, "co.jp": 2}
HOSTS = ("", "www.", "www.", "www.", "api.", "mail.", "cdn.", "static.eu-west.", "_dmarc.")
FRAMES = 65_536


def word(random: Random, shortest: int, longest: int) -> str:
    return "".join(random.choices(ascii_lowercase, k=random.randint(shortest, longest)))


@cache
def zones() -> list[str]:
    random = Random(2)
    suffixes = random.choices(list(SUFFIXES), list(SUFFIXES.values()), k=101_000)
    return list(dict.fromkeys(f"{word(random, 4, 18)}.{each}" for each in suffixes))[:100_000]


def dns_queries(busy_zones: int) -> list[bytes]:
    """With EDNS, and one in four in mixed case, as resolvers send them."""
    random, queries = Random(3), []
    for number in range(FRAMES):
        name = random.choice(HOSTS) + zones()[number % busy_zones]
        if not random.randrange(4):
            name = "".join(random.choice((letter, letter.upper())) for letter in name)
        wire = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
        header, edns = struct.pack("!6H", number, 0, 1, 0, 0, 1), b"\0\0\x29\x04\xd0" + bytes(6)
        queries.append(header + wire + b"\0\0\1\0\1" + edns)
    return queries


def cache_requests() -> list[bytes]:
    """Mostly gets, with keys of 12 to 50 bytes. One in eight has a tag."""
    random, requests = Random(4), []
    for number in range(FRAMES):
        key = f"user:{number}:{word(random, 5, 40)}" if number % 8 else f"{{user:{number}}}:cart"
        line = random.choices(("get %s", "set %s 0 60 5\r\nhello", "mg %s v t"), (8, 1, 1))[0]
        requests.append(struct.pack("!4H", number, 0, 1, 0) + f"{line % key}\r\n".encode())
    return requests


def game_moves() -> list[bytes]:
    random = Random(5)
    return [random.randbytes(32) for _ in range(FRAMES)]
