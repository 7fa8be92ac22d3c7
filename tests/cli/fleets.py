# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Configurations with listed tenants, made to order."""

from random import Random
from typing import Any

from rig import SECRET

Settings = dict[str, Any]


def backend(number: int, **settings: Any) -> Settings:
    address = f"10.0.{number // 200}.{number % 200 + 1}"
    return {"name": f"b{number}", "address": address, **settings}


def key_of(tenant: int) -> str:
    return f"11.{tenant >> 16}.{tenant >> 8 & 255}.{tenant & 255}"


def tenants(count: int) -> Settings:
    return {f"t{i}": {"match": key_of(i)} for i in range(count)}


def service(backends: int | list[Settings], **settings: Any) -> Settings:
    """Given a number, takes that many backends."""
    listed = [backend(i) for i in range(backends)] if isinstance(backends, int) else backends
    defaults = {"listen": "tcp://203.0.113.1:80", "forward": "ipip", "rows": 64}
    return {**defaults, "backends": listed, **settings}


def config(web: Settings, secret: str = SECRET) -> Settings:
    return {"interface": "eth0", "secret": secret, "services": {"web": web}}


def mixed_service(random: Random, count: int) -> Settings:
    """With uneven zones, weights, tenants of several sizes, and two explicit lists."""
    zones, heaviest = random.choice([0, 2, 3, 7, 45]), random.choice([1, 3, 40])
    backends = [backend(i, weight=random.randint(1, heaviest)) for i in range(45)]
    backends[0]["weight"] = 0
    for each in backends if zones else ():
        each["zone"] = f"z{random.randrange(zones)}"
    size, listed = random.randint(3, 6), tenants(count)
    for tenant in listed.values():
        if random.random() < 0.3:
            tenant["shard_size"] = random.randint(1, size + 2)
    listed["t0"] = {"match": key_of(0), "backends": ["b3", "b0", "b1", "b2"]}
    listed["t1"] = {"match": key_of(1), "backends": ["b3", "b4", "b5", "b6", "b7"]}
    return service(backends, shard_size=size, tenants=listed, allow_uneven_zones=True)
