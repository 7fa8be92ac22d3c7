# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Listed tenants: what their shards promise, and what is refused."""

import os
import pty
import re
import subprocess
from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from checker import faults, read_shards
from fleets import backend, config, key_of, mixed_service, service, tenants
from rig import RIFFLE, SECRET


def shards_of(riffle, web):
    riffle.write(config(web))
    return read_shards(riffle.run("plan", "-c", "riffle.yaml", "--shards").stdout)


@pytest.mark.parametrize(
    ("shard", "fault"),
    [
        ("b2 b3 b4", None),
        ("b1 b2 b3", "t0 and t1: too much overlap"),
        ("b3 b4 b4", "t1: a backend twice"),
        ("b3 b4 b6", "t1: a backend that takes no traffic"),
        ("b3 b4", "t1: the wrong size"),
        ("b0 b3 b4", "t1: uneven zones"),
        ("", "t1: missing or made up"),
    ],
)
def test_the_checker_finds_each_fault(shard, fault):
    backends = [backend(i, zone=f"z{i % 3}", weight=int(i < 6)) for i in range(7)]
    web = service(backends, shard_size=3, max_overlap=1, tenants=tenants(2))
    shards = {"t0": ["b0", "b1", "b2"]} | ({"t1": shard.split()} if shard else {})
    assert list(faults(web, shards)) == ([fault] if fault else [])


@pytest.mark.parametrize("seed", range(40))
def test_max_overlap_holds_with_mixed_sizes_zones_weights_and_lists(riffle, seed):
    web = mixed_service(Random(seed), (14, 70, 250)[seed % 3])
    web["max_overlap"] = 1 + seed % 3
    shards = shards_of(riffle, web)
    assert not list(faults(web, shards))


def test_max_overlap_holds_for_large_shards_and_is_what_keeps_them_apart(riffle):
    free = service(200, shard_size=16, tenants=tenants(300))
    bound = free | {"max_overlap": 3}
    assert not list(faults(bound, shards_of(riffle, bound)))
    assert list(faults(bound, shards_of(riffle, free)))


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 6])
def test_zones_of_three_two_and_one_give_whole_shards(riffle, size):
    backends = [backend(i, zone=zone) for i, zone in enumerate("aaabbc")]
    web = service(backends, shard_size=size, tenants=tenants(20), allow_uneven_zones=True)
    assert not list(faults(web, shards_of(riffle, web)))


@pytest.mark.parametrize("count", [27, 28, 29, 1000])
def test_8_choose_2_gives_distinct_pairs_while_any_is_free(riffle, count):
    web = service(8, shard_size=2, tenants=tenants(count))
    shards = shards_of(riffle, web)
    assert not list(faults(web, shards))
    holders = Counter(map(frozenset, shards.values()))
    assert len(holders) == min(count, 28)
    assert max(holders.values()) <= 2 + 2 * count // 28


def test_tenants_beyond_the_last_free_shard_take_their_first_choice(riffle):
    web = service(8, shard_size=2, tenants=tenants(60))
    crowded = shards_of(riffle, web)
    alone = {}
    for name, tenant in web["tenants"].items():
        alone |= shards_of(riffle, web | {"tenants": {name: tenant}})
    displaced = [frozenset(crowded[name]) for name in crowded if crowded[name] != alone[name]]
    assert 0 < len(displaced) == len(set(displaced)) < 28


def test_every_shard_with_the_right_spread_is_used_before_any_twice(riffle):
    backends = [backend(i, zone=zone, weight=1 + i) for i, zone in enumerate("aaaabbbcc")]
    possible = 6 * 3 * 2 + 4 * 3 * 2 + 4 * 3 * 1
    web = service(backends, shard_size=4, tenants=tenants(possible), allow_uneven_zones=True)
    shards = shards_of(riffle, web)
    assert not list(faults(web, shards))
    assert len(set(map(frozenset, shards.values()))) == possible
    assert riffle.report("plan")["services"][0]["possible_shards"] == possible


@pytest.mark.parametrize(
    ("backends", "size", "overlap", "count"), [(8, 2, 1, 29), (8, 2, 0, 5), (16, 4, 2, 150)]
)
def test_a_refusal_names_the_tenant_and_each_remedy_makes_room(
    riffle, backends, size, overlap, count
):
    web = service(backends, shard_size=size, max_overlap=overlap, tenants=tenants(count))
    message = riffle.refusal(config(web))
    line, name, grown, raised = re.fullmatch(
        r'riffle.yaml:(\d+):\d+: service "web": tenant "(\w+)" does not fit: .*'
        r"grow to at least (\d+) backends, raise max_overlap to (\d+), or use smaller shards",
        message,
    ).groups()
    assert f'"{name}"' in (riffle.directory / "riffle.yaml").read_text().split("\n")[int(line) - 1]
    for remedy in {"backends": service(int(grown))["backends"]}, {"max_overlap": int(raised)}:
        assert not list(faults(web | remedy, shards_of(riffle, web | remedy)))


HEAD = f"""\
interface: eth0
secret: {SECRET}
services:
  web:
    listen: tcp://203.0.113.1
    forward: ipip
    shard_size: 2
    max_overlap: 1
    key: %s
    check: none
    backends: [{", ".join(f"{{ name: b{i}, address: 10.0.0.{i} }}" for i in range(1, 9))}]
    tenants_file: t.csv
    tenants:
"""
ALSO = "is also given to tenant"


@pytest.mark.parametrize(
    ("key", "lines", "rows", "place", "message"),
    [
        ("source", "a: 10.1.0.0/16|b: 10.1.0.0/16", "", "riffle.yaml:15:10",
         f'10.1.0.0/16 of tenant "b" {ALSO} "a" at riffle.yaml:14;'),
        ("source", "z: 2001:db8::/32", "b,::1|b,2001:DB8:0::/32", "t.csv:3",
         f'2001:db8::/32 of tenant "b" {ALSO} "z" at riffle.yaml:14;'),
        ("source", "", "b,10.1.1.1||c,10.1.1.0/24|a,10.1.1.1/32", "t.csv:5",
         f'10.1.1.1/32 of tenant "a" {ALSO} "b" at t.csv:2;'),
        ("port", "a: 80", "b,80-80", "t.csv:2", f'80 of tenant "b" {ALSO} "a" at riffle.yaml:14;'),
        ("port", "", "a,80-90|b,90-99", "t.csv:3",
         '90-99 of tenant "b" partly overlaps a range of tenant "a" at t.csv:2;'),
        ("port", "a: 90-80", "", "riffle.yaml:14:10", '"90-80" is not a port from 1 to 65535'),
        ("source", "a: 10.1.1.1/16", "", "riffle.yaml:14:10", '"10.1.1.1/16" has bits set past'),
        ("source", "a: ::1|a: ::2", "", "riffle.yaml:15:7",
         'tenant "a" is repeated; it is also on line 14'),
        ("source", "a: { mach: '::1' }", "", "riffle.yaml:14:12", 'unknown key "mach"'),
        ("source", "a: { shard_size: 9 }", "", "riffle.yaml:14:24",
         'tenant "a" has shard_size 9, but the service has 8 backends'),
        ("source", "a: { shard_size: 3 }", "a,::1,2", "t.csv:2",
         'tenant "a" is given a different shard at riffle.yaml:14;'),
        ("source", "", "a,::1,,b1 b9", "t.csv:2", 'no backend is named "b9"'),
        ("source", "", "a,::1,,b1 b1", "t.csv:2", 'backend "b1" is in this list twice'),
        ("source", "", "a,::1,3,b1 b2", "t.csv:2", 'tenant "a" has shard_size 3 but 2 backends'),
        ("source", "a: { backends: [b1, b2] }", "b,::1,,b3 b2 b1", "riffle.yaml:14:7",
         'tenant "a" shares 2 backends with "b" (t.csv:2), and max_overlap is 1'),
    ],
)  # fmt: skip
def test_a_mistake_is_refused_with_its_places(riffle, key, lines, rows, place, message):
    riffle.write("name,match,shard_size,backends\n" + rows.replace("|", "\n"), "t.csv")
    refusal = riffle.refusal(HEAD % key + "".join(f"      {x}\n" for x in lines.split("|")))
    assert refusal.startswith(f'{place}: service "web": {message}')


def shuffled(random, value):
    if isinstance(value, dict):
        return {key: shuffled(random, value[key]) for key in random.sample([*value], len(value))}
    if isinstance(value, list):
        return [shuffled(random, item) for item in random.sample(value, len(value))]
    return value


@pytest.mark.parametrize("seed", range(5))
def test_line_order_changes_no_shard_no_row_and_not_the_fingerprint(riffle, seed):
    random = Random(seed)
    web = mixed_service(random, 30) | {"max_overlap": 3, "tenants_file": "t.csv"}
    rows = [f"t{i % 90},12.{i}.0.0/16" for i in range(200)] + [f"t{i},12.{i}.1.1" for i in range(9)]
    keys = "".join(f"{first}.{i}.1.1\n" for first in (12, 13) for i in range(250))
    results = set()
    for _ in range(4):
        riffle.write("\n".join(["name,match", *shuffled(random, rows)]), "t.csv")
        riffle.write(shuffled(random, config(web)))
        commands = ("plan", "--json"), ("plan", "--shards"), ("explain", "-")
        results.add(tuple(riffle.run(*c, "-c", "riffle.yaml", stdin=keys).stdout for c in commands))
    assert len(results) == 1


def test_the_fingerprint_changes_with_whatever_changes_forwarding(riffle):
    web = service(8, shard_size=2, tenants=tenants(5))
    changes = [
        {},
        {"shard_size": 3},
        {"rows": 65},
        {"unlisted": "shared"},
        {"unlisted": "drop"},
        {"when_shard_down": "drop"},
        {"prefix_length": {"ipv4": 24}},
        {"backends": [*web["backends"][:7], backend(7, weight=2)]},
        {"backends": [*web["backends"][:7], backend(7, address="10.9.9.9")]},
        {"tenants": tenants(6)},
        {"tenants": tenants(5) | {"t0": {"match": key_of(9)}}},
        {"tenants": tenants(5) | {"t0": {"match": key_of(0), "shard_size": 3}}},
    ]
    prints = set()
    for each in *(config(web | change) for change in changes), config(web, "ab" * 16):
        riffle.write(each)
        prints.add(riffle.report("plan")["fingerprint"])
    assert len(prints) == len(changes) + 1


def test_long_planning_draws_a_bar_on_a_terminal_and_wipes_it(riffle):
    riffle.write(config(service(16000, shard_size=6, rows=65536)))
    command = [RIFFLE, "check", "-c", riffle.directory / "riffle.yaml"]
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as child:
        os.close(theirs)
        drawn = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                drawn += more
    assert child.returncode == 0
    assert re.fullmatch(rb"(\rplanning \[[# ]{40}\] +\d+%)+\r\x1b\[K", drawn)
    percents = [int(percent) for percent in re.findall(rb"(\d+)%", drawn)]
    assert percents == sorted(percents)
    assert riffle.run(*command[1:]).stderr == ""
