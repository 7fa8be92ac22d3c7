# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""The settings `spares` and `hot`, and the reports on a service that has them."""

import pytest

from checker import read_shards
from fleets import backend, config, key_of, service, tenants

HOT = {"above": 1000, "max_shard_size": 4}
SPARES = [backend(90), backend(91)]
GROUPS = [backend(number, group=f"g{number % 2}") for number in range(4)]
REFUSALS = {
    "no spares to borrow": {"when_shard_down": "spares"},
    "have no group or weight": {"spares": [backend(90, weight=2)]},
    'has the address of backend "b1"': {"spares": [backend(1, name="s")]},
    'backend "b1" is also on line': {"spares": [backend(90, name="b1")]},
    "can have 64 spares": {"spares": [backend(100 + number) for number in range(65)]},
    '"b90" is a spare': {
        "spares": SPARES,
        "tenants": {"t": {"match": key_of(0), "backends": ["b1", "b90"]}},
    },
    "remove spares": {"key": "flow", "shard_size": None, "spares": SPARES},
    "has no shards; remove hot": {"key": "flow", "shard_size": None, "hot": HOT},
    "cannot grow": {"backends": GROUPS, "shard_size": None, "hot": HOT},
    "would go stale": {
        "key": "memcached",
        "listen": "udp://203.0.113.1:11211",
        "shard_size": 1,
        "hot": HOT,
    },
    "must be more than shard_size": {"hot": HOT | {"max_shard_size": 2}},
    "above is missing": {"hot": {"max_shard_size": 4}},
    "max_shard_size is missing": {"hot": {"above": 5}},
    'above is "0"': {"hot": HOT | {"above": 0}},
    'above is "unlimited"': {"hot": HOT | {"above": "unlimited"}},
}


@pytest.mark.parametrize(("message", "settings"), REFUSALS.items(), ids=REFUSALS)
def test_refusals(riffle, message, settings):
    web = service(4, shard_size=2) | settings
    refusal = riffle.refusal(config({key: value for key, value in web.items() if value}))
    assert message in refusal
    assert "riffle.yaml:" in refusal


def test_spares_are_in_no_shard_and_fall_only_to_a_tenant_that_can_borrow_them(riffle):
    web = service(8, shard_size=2, tenants=tenants(10))
    riffle.write(config(web))
    before = riffle.run("plan", "-c", "riffle.yaml", "--shards").stdout
    shard = set(read_shards(before)["t0"])
    for policy, failed in ("hold", shard), ("spares", shard | {"b90", "b91"}):
        riffle.write(config(web | {"spares": SPARES, "when_shard_down": policy}))
        assert riffle.run("plan", "-c", "riffle.yaml", "--shards").stdout == before
        assert set(riffle.report("simulate", "--poison", "t0")["failed"]) == failed
    assert "in no shard: 2" in riffle.run("plan", "-c", "riffle.yaml").stdout
    assert "borrow the spares" in riffle.run("simulate", "-c", "riffle.yaml", "--down", "b1").stdout


def test_one_large_tenant_is_sized_alone_and_the_busiest_backend_is_shown(riffle):
    listed, shards = tenants(6), []
    for size in 2, 7:
        listed["t0"]["shard_size"] = size
        riffle.write(config(service(12, shard_size=2, tenants=listed)))
        shards.append(read_shards(riffle.run("plan", "-c", "riffle.yaml", "--shards").stdout))
    small, large = (set(each.pop("t0")) for each in shards)
    assert (len(large), small < large, shards[0]) == (7, True, shards[1])
    report = riffle.report("plan")["services"][0]["listed"]
    assert report["busiest"] == max(report["backends"], key=lambda each: each["load"])
