# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""`key: memcached`: the program and `explain` beside an independent reader."""

import base64
import re
import struct
from functools import partial

import pytest

from key_readers import KEY_FIRST, KEY_SECOND, META, memcached_tenant
from keyed import (
    MEMCACHED_FRAME,
    ROUNDS,
    assert_read_as,
    assert_tenants,
    cut_everywhere,
    damaged,
    framed,
    keyed,
)

LISTED = {b"k" * n: f"length-{n}" for n in (1, 7, 8, 9, 79, 80, 81, 250)}
LISTED |= {b"user,7": "tagged"}
PAST_THE_LIMITS = re.compile(rb" {32}|^ *m. +[^ ]+ .{220}")
READER = partial(memcached_tenant, listed=LISTED)


@pytest.fixture
def cache(balancer):
    tenants = {name: key.decode() for key, name in LISTED.items()} | {"tagged": "{user,7}"}
    balancer.start(cache=keyed("memcached", tenants=tenants))
    return balancer


def binary(key, extras=b""):
    header = struct.pack("!BBHB3xI12x", 0x80, 1, len(key), len(extras), len(extras + key) + 1)
    return MEMCACHED_FRAME + header + extras + key + b"v"


def text(random, *words):
    gaps = [b" " * random.choice([1] * 12 + [2, 7, 8, 9, 26]) for _ in words]
    line = b"".join(gap + word for gap, word in zip(gaps, words, strict=True))[1:]
    return MEMCACHED_FRAME + line + random.choice([b"\r\n", b"\n", b" \r\n"]) + b"a b{c}\r\n"


def requests_for(random, key):
    """One in each form."""
    flags = random.sample([b"v", b"T30", b"Oab", b"O" + b"b" * 31, b"k"], random.randint(0, 4))
    requests = [
        text(random, random.choice(KEY_FIRST), key, *random.choice([[], [b"b", b"{other}"]])),
        text(random, random.choice(KEY_SECOND), b"9" * random.randint(1, 10), key),
        text(random, random.choice(META), key, *flags),
        binary(key, random.randbytes(random.choice([0, 4, 8, 255]))),
    ]
    flags.insert(random.randint(0, len(flags)), b"b")
    encoded = base64.b64encode(key)
    return requests + [text(random, random.choice(META), encoded, *flags)] * (len(encoded) <= 250)


def random_key(random, length, letters=b"abk019:_\\\x7f\x80\xa0\xfb\x1b!"):
    return bytes(random.choices(letters, k=length))


def test_every_form_of_request_for_a_key_reaches_one_backend(cache, maker):
    keys = [*LISTED, *(random_key(maker, length) for length in range(1, 251))]
    cases = [(key, request) for key in keys for request in requests_for(maker, key)]
    tenants = [READER(binary(key)) for key, _ in cases]
    shards = assert_tenants(cache, framed(maker, (request for _, request in cases)), tenants)
    assert None not in shards and len({tuple(shard) for shard in shards.values()}) == 16


def test_a_tag_stands_for_its_key(cache, maker):
    tenants = {b"a{user,7}b{c}": "tagged", b"{}{a}": "{}{a}", b"{{a}}": "{a", b"}a{": "}a{"}
    tenants |= {b"x" * at + b"{tag}": "tag" for at in range(246)}
    assert_tenants(
        cache, framed(maker, (text(maker, b"get", key) for key in tenants)), [*tenants.values()]
    )


def test_random_and_damaged_requests(cache, maker):
    lengths = (maker.randint(1, maker.choice([12, 90, 260])) for _ in range(ROUNDS // 2))
    keys = [random_key(maker, length, b"kkkkkkb{}|z") for length in lengths]
    requests = [request for key in keys for request in requests_for(maker, key)]
    requests += [damaged(maker, request, b" \r\n\0{}b=") for request in requests]
    requests = [request for request in requests if not PAST_THE_LIMITS.search(request[8:])]
    assert None in assert_read_as(cache, framed(maker, requests), READER)


def test_requests_cut_at_every_length(cache, maker):
    requests = [r for key in (b"k" * 9, b"x" * 81 + b"{user,7}") for r in requests_for(maker, key)]
    frames = [frame for request in requests for frame in cut_everywhere(maker, request)]
    assert assert_read_as(cache, frames, READER).keys() == {None, "length-9", "tagged"}


def test_what_cannot_be_read_is_not_taken_for_another_key(cache, maker):
    lines = [
        b"version",
        b"stats items",
        b"GET k",
        b"get\0 k",
        b"get",
        b"gat 5",
        b"get " + b"k" * 251,
    ]
    lines += [b"get" + b" " * 40 + b"k", b"mg aw!s b", b"mg aw== " + b"v " * 150 + b"b"]
    requests = [MEMCACHED_FRAME + line + b"\r\n" for line in lines]
    requests += [b"\0\1\0\1\0\2\0\0get k\r\n", MEMCACHED_FRAME + b"mg aw== v", binary(b"")]
    assert_tenants(cache, framed(maker, requests), [None] * len(requests))
