# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""`key: dns`: the program and `explain` beside an independent reader."""

from functools import partial

import pytest
from scapy.layers.inet import UDP
from scapy.utils import rdpcap

from flows import MANY
from key_readers import dns_tenant, name_of, name_text, suffix_rules
from keyed import (
    ROUNDS,
    assert_read_as,
    assert_tenants,
    cut_everywhere,
    damaged,
    framed,
    keyed,
    query,
)
from samples import sample

ZONES = {
    name_of("example.com"): "example",
    name_of("eu.shop.example.com"): "nested",
    name_of("org"): "top-level",
    name_of("city.kobe.jp"): "exception",
    name_of("a.b.c.d.ck"): "under-wildcard",
    name_of("amazonaws.com"): "above-suffixes",
    name_of("0.1." * 16 + "ip6.arpa"): "reverse",
    name_of("z." * 127): "deepest",
    (b"l" * 61, *[b"l" * 63] * 3): "longest",
    (b"a.b\0\xff", b"net"): "odd",
    **{(b"n" * length, b"net"): f"length-{length}" for length in range(1, 64)},
}


def start(balancer, zones):
    tenants = {tenant: name_text(zone).upper().rstrip(".") + "." for zone, tenant in zones.items()}
    balancer.start(dns=keyed("dns", **({"tenants": tenants} if tenants else {})))
    return partial(dns_tenant, zones=zones)


def random_label(random):
    length = random.choice([1, 3, random.randint(1, 17), random.randint(1, 63)])
    if random.random() < 0.2:
        return random.randbytes(length)
    return bytes(random.choices(b"abnzAZ@[`{09-", k=length))


def random_query(random, parents):
    """Under, at, or just beside one of the parents, and sometimes too long."""
    parent = random.choice(parents)[random.choice([0, 0, 0, 1]) :]
    if parent and random.random() < 0.2:
        parent = (damaged(random, parent[0], b"\0n")[:63], *parent[1:])
    labels = [random_label(random) for _ in range(random.choice([0, 1, 1, 2, 3, 12]))]
    name = [random.choice([bytes.upper, bytes.title, bytes])(x) for x in (*labels, *parent)]
    return query(name, edns=random.random() < 0.5)


@pytest.mark.parametrize(
    "zones", [ZONES, {(): "root", name_of("a.example.com"): "a"}], ids=["zones", "root"]
)
def test_random_and_damaged_queries(balancer, maker, zones):
    reader = start(balancer, zones)
    queries = [query(zone) for zone in [(), *zones]]
    queries += [random_query(maker, [(), *ZONES, *zones]) for _ in range(2 * ROUNDS)]
    queries += [damaged(maker, each, b"\0\1\x3f\x40\xc0") for each in queries[:ROUNDS]]
    assert assert_read_as(balancer, framed(maker, queries), reader).keys() >= {
        None,
        *zones.values(),
    }


def test_names_at_the_limits_cut_at_every_length(balancer, maker):
    reader = start(balancer, ZONES)
    names = [name_of(text) for text in ("www.example.com", "y." * 127, "z." * 127, "y." * 128)]
    names += [(b"l" * first, *[b"l" * 63] * 3) for first in (61, 62)]
    frames = [frame for name in names for frame in cut_everywhere(maker, query(name, edns=True))]
    shards = assert_read_as(balancer, frames, reader)
    assert shards.keys() == {None, "example", "y.y", "deepest", "longest"}


def test_each_rule_of_the_suffix_list(balancer, maker):
    reader = start(balancer, {})
    rules = [rule for rule, excepts in suffix_rules().items() if excepts or b"*" in rule]
    rules += maker.sample(sorted(suffix_rules()), min(MANY // 10, len(suffix_rules())))
    names = [
        (b"www", random_label(maker), *rule)[maker.choice([0, 0, 1, 2, 3]) :] for rule in rules
    ]
    shards = assert_read_as(balancer, framed(maker, map(query, names)), reader)
    assert len({tuple(shard) for shard in shards.values()}) == 16


def test_the_suffix_lists_own_cases(balancer, maker):
    """A leading dot has no wire form. A name with no registrable domain is its own tenant."""
    lines = sample("psl/tests_tests.txt").read_text().splitlines()
    cases = [line.split() for line in lines if line and not line.startswith(("//", ".", "null"))]
    tenants = [name_text(name_of(name if domain == "null" else domain)) for name, domain in cases]
    start(balancer, {})
    assert len(cases) > 60
    assert_tenants(balancer, framed(maker, (query(name_of(name)) for name, _ in cases)), tenants)
    assert [each["tenant"] for each in balancer.agent.explain(name for name, _ in cases)] == tenants


def test_real_captures(balancer, maker):
    start(balancer, {name_of("icsi.berkeley.edu"): "icsi"})
    for name, tenant in {
        "tcpdump/edns-opts.pcap": "example.com",
        "zeek/dns-https.pcap": "cloudflare.com",
        "zeek/dns_original_case.pcap": "distributed.net",
        "zeek/ipv6-fragmented-dns.pcap": "icsi",
    }.items():
        datagrams = [packet[UDP] for packet in rdpcap(str(sample(name))) if UDP in packet]
        queries = [each.original[8:] for each in datagrams if each.dport == 53]
        assert assert_tenants(balancer, framed(maker, queries), [tenant] * len(queries))
