# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Judges the output of `riffle plan --shards` by the promises alone. It plans nothing."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

Shards = Mapping[str, list[str]]
Service = Mapping[str, Any]


def read_shards(text: str) -> dict[str, list[str]]:
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["service", "tenant", "backends"]
    shards = {tenant: backends.split(" ") for _, tenant, backends in rows}
    assert len(shards) == len(rows), "a tenant is repeated"
    return shards


def is_spread(shard: list[str], zone_of: Mapping[str, Any]) -> bool:
    """No zone gives two more members than another that has backends to spare."""
    sizes, given = Counter(zone_of.values()), Counter(zone_of[name] for name in shard)
    most = max(given.values())
    return all(given[zone] >= most - 1 or given[zone] == size for zone, size in sizes.items())


def shard_fault(service: Service, tenant: Mapping[str, Any], shard: list[str]) -> str | None:
    zone_of = {b["name"]: b.get("zone") for b in service["backends"] if b.get("weight", 1)}
    if len(set(shard)) < len(shard):
        return "a backend twice"
    if not zone_of.keys() >= set(shard):
        return "a backend that takes no traffic"
    if "backends" in tenant:
        return None if set(shard) == zone_of.keys() & tenant["backends"] else "not its own list"
    if len(shard) != tenant.get("shard_size", service["shard_size"]):
        return "the wrong size"
    return None if is_spread(shard, zone_of) else "uneven zones"


def faults(service: Service, shards: Shards) -> Iterator[str]:
    """`service` is as configured, with each backend and tenant a mapping."""
    for name in service["tenants"].keys() ^ shards.keys():
        yield f"{name}: missing or made up"
    for name in service["tenants"].keys() & shards.keys():
        if fault := shard_fault(service, service["tenants"][name], shards[name]):
            yield f"{name}: {fault}"
    if "max_overlap" in service:
        sets = [(name, set(shard)) for name, shard in shards.items()]
        for (a, ours), (b, theirs) in combinations(sets, 2):
            if len(ours & theirs) > service["max_overlap"]:
                yield f"{a} and {b}: too much overlap"
