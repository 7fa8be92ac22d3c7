# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""The numbers of `plan` and `simulate`, each worked out again by brute force."""

import json
from collections import Counter
from itertools import combinations
from math import comb
from random import Random
from xml.etree import ElementTree

import pytest
from pytest import approx

from checker import is_spread, read_shards
from fleets import backend, config, key_of, mixed_service, service, tenants


def listed_shards(riffle):
    return read_shards(riffle.run("plan", "-c", "riffle.yaml", "--shards").stdout)


def explain(riffle, queries, *options):
    return riffle.report("explain", *options, "-", stdin="".join(f"{q}\n" for q in queries))


def row_shards(riffle, count):
    answers = explain(riffle, (f"99.0.{i >> 8}.{i & 255}" for i in range(20 * count)))
    rows = {answer["row"]: answer["shard"] for answer in answers}
    assert len(rows) == count
    return rows


def plan(riffle, *options):
    return riffle.report("plan", *options)["services"][0]


def overlap(shards):
    pairs = Counter(len(a & b) for a, b in combinations(map(set, shards), 2))
    histogram = [pairs[shared] for shared in range(max(pairs) + 1)]
    return {"largest": max(pairs), "histogram": histogram, "estimated": False}


def shares(shards, failed=()):
    result = Counter()
    for shard in shards:
        left = [name for name in shard if name not in failed]
        result.update({name: 1 / len(left) / len(shards) for name in left})
    return result


def assert_loads(reported, backends, field, share_of):
    weights, carried = Counter(), Counter()
    for each in backends:
        if field in each and (field == "name" or each["weight"]):
            weights[each[field]] += each["weight"]
            carried[each[field]] += share_of[each["name"]]
    fair = {name: weight / weights.total() for name, weight in weights.items()}
    assert {x["name"]: x["share"] for x in reported} == approx(dict(carried))
    assert {x["name"]: x["load"] for x in reported} == approx(
        {name: fair[name] and carried[name] / fair[name] for name in fair}
    )


def same_shard_chance(ours, theirs):
    return sum(set(a) == set(b) for a in ours for b in theirs) / len(ours) / len(theirs)


def virtual_service(seed):
    web = mixed_service(Random(seed), 80)
    for number, each in enumerate(web["backends"]):
        each["address"] = backend(number % 20)["address"]
    return web


@pytest.mark.parametrize("seed", range(8))
def test_plan_counts_overlap_and_load(riffle, seed):
    web = virtual_service(seed)
    riffle.write(config(web))
    report, address_of = plan(riffle), {b["name"]: b["address"] for b in web["backends"]}
    assert (report["backends"], report["addresses"]) == (45, 20)
    for name, by_tenant in ("listed", listed_shards(riffle)), ("rows", row_shards(riffle, 64)):
        part, shards = report[name], by_tenant.values()
        assert part["count"] == len(shards)
        assert part["overlap"] == overlap(shards)
        assert part["address_overlap"] == overlap(map(address_of.get, shard) for shard in shards)
        assert_loads(part["backends"], web["backends"], "name", shares(shards))
        assert_loads(part["zones"], web["backends"], "zone", shares(shards))
        assert part["busiest"] in part["backends"]
        assert part["busiest"]["load"] == max(each["load"] for each in part["backends"])


@pytest.mark.parametrize(("backends", "size"), [(20, 16), (70, 64), (500, 40)])
def test_plan_counts_the_overlap_of_large_shards(riffle, backends, size):
    riffle.write(config(service(backends, shard_size=size, tenants=tenants(300))))
    assert plan(riffle)["listed"]["overlap"] == overlap(listed_shards(riffle).values())


def test_an_estimated_histogram_says_so_and_is_close(riffle):
    riffle.write(config(service(20, shard_size=16, rows=65536)))
    counted = plan(riffle)["rows"]["overlap"]
    wanted = [comb(16, j) * comb(4, 16 - j) / comb(20, 16) for j in range(17)]
    assert counted["estimated"]
    assert [n / comb(65536, 2) for n in counted["histogram"]] == approx(wanted, abs=0.002)


@pytest.mark.parametrize("zones", ["aaaaaaaaa", "aaaabbbcc", "abcdefghi", "aaaaaaabc"])
@pytest.mark.parametrize("size", [2, 5])
def test_plan_counts_shards_and_chances(riffle, zones, size):
    zone_of = {f"b{i}": zone for i, zone in enumerate(zones)}
    backends = [backend(i, zone=zone) for i, zone in enumerate(zones)]
    web = service(backends, shard_size=size, tenants=tenants(10), allow_uneven_zones=True)
    riffle.write(config(web))
    report, rows = plan(riffle), row_shards(riffle, 64).values()
    possible = sum(is_spread(shard, zone_of) for shard in combinations(zone_of, size))
    assert report["possible_shards"] == possible
    assert report["whole_shard_chance"] == approx(
        {
            "with_an_unlisted_tenant": same_shard_chance(rows, rows),
            "with_a_listed_tenant": same_shard_chance(rows, listed_shards(riffle).values()),
        }
    )
    fixed = 9 // size
    assert report["fixed_shards"] == approx({"count": fixed, "whole_shard_chance": 1 / fixed})


CALM = service(8, shard_size=2, rows=65536)
ZONED = [backend(i, zone=zone) for i, zone in enumerate("aaabbbbb")]
LARGER = {name: each | {"shard_size": 4} for name, each in tenants(35).items()}


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"backends": ZONED}, 'zone "a" carry 1.33 times'),
        ({"tenants": tenants(14)}, "take 50% of the room"),
        ({"tenants": LARGER}, "take 50% of the room"),
        ({"tenants": tenants(14), "max_overlap": 1}, "removing a backend can leave no plan"),
        ({"tenants": tenants(29)}, "only 28 different shards of 2"),
        ({"tenants": tenants(1)}, "listed tenants spread unevenly"),
        ({"tenants": tenants(1), "max_overlap": 1}, "among listed tenants only"),
        ({"rows": 400}, "only about 100 rows"),
        ({"backends": [*CALM["backends"], backend(8, weight=50)]}, 'flattens weights: "b8"'),
        ({"backends": [*CALM["backends"], backend(0, name="b8")]}, "two backends at one address"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_plan_warns_only_when_there_is_cause(riffle, change, warning):
    riffle.write(config(CALM))
    assert plan(riffle)["warnings"] == []
    riffle.write(config(CALM | change))
    assert any(warning in each for each in plan(riffle)["warnings"])
    assert warning in riffle.run("plan", "-c", "riffle.yaml").stdout


BEFORE = service(9, shard_size=3, rows=4096, tenants=tenants(6))
CHANGES = {
    "nothing": config(BEFORE),
    "a backend more": config(BEFORE | {"backends": service(10)["backends"]}),
    "a backend fewer": config(BEFORE | {"backends": BEFORE["backends"][1:]}),
    "an address": config(
        BEFORE | {"backends": [backend(0, address="10.9.9.9"), *BEFORE["backends"][1:]]}
    ),
    "a second name": config(BEFORE | {"backends": [backend(0, name="b9"), *BEFORE["backends"]]}),
    "larger shards": config(BEFORE | {"shard_size": 5}),
    "smaller shards, and a backend more": config(
        BEFORE | {"shard_size": 2, "backends": service(10)["backends"]}
    ),
    "rows": config(BEFORE | {"rows": 3000}),
    "prefix length": config(BEFORE | {"prefix_length": {"ipv4": 24}}),
    "shared": config(BEFORE | {"unlisted": "shared"}),
    "drop": config(BEFORE | {"unlisted": "drop"}),
    "secret": config(BEFORE, "ab" * 16),
}


def addresses_picked(riffle, configuration, flows):
    riffle.write(configuration)
    address_of = {b["name"]: b["address"] for b in configuration["services"]["web"]["backends"]}
    return [address_of.get(answer["backend"]) for answer in explain(riffle, flows)]


@pytest.mark.parametrize("change", CHANGES)
def test_plan_from_predicts_what_explain_shows(riffle, change):
    random, each = Random(change), 1500
    sources = [key_of(i) for i in range(6) for _ in range(each)]
    sources += [f"99.{i >> 8}.{i & 255}.1" for i in range(4 * each)]
    flows = [f"tcp {source}:{random.randrange(1, 65536)} 203.0.113.1:80" for source in sources]
    picks = (addresses_picked(riffle, c, flows) for c in (config(BEFORE), CHANGES[change]))
    moved = [old != new for old, new in zip(*picks, strict=True)]
    riffle.write(config(BEFORE), "old.yaml")
    report = plan(riffle, "--from", "old.yaml")["change"]
    by_tenant = {f"t{i}": sum(moved[i * each :][:each]) / each for i in range(6)}
    assert report["moved"] == approx({t: x for t, x in by_tenant.items() if x}, abs=0.05)
    assert report["listed_flows_moved"] == approx(sum(by_tenant.values()) / 6, abs=0.02)
    assert report["unlisted_flows_moved"] == approx(sum(moved[6 * each :]) / 4 / each, abs=0.025)


def test_plan_from_names_tenants_that_come_go_or_change_keys(riffle):
    old = {"gone": "10.1.0.0/16", "same": "10.2.0.0/16", "outer": "10.3.0.0/16"}
    new = {"same": ["10.2.0.0/17", "10.2.128.0/17"], "outer": "10.3.0.0/16", "inner": "10.3.3.3"}
    riffle.write(config(BEFORE | {"tenants": old}), "old.yaml")
    riffle.write(config(BEFORE | {"tenants": new}))
    report = plan(riffle, "--from", "old.yaml")["change"]
    assert (report["added"], report["removed"]) == (["inner"], ["gone"])
    assert report["keys_changed"] == ["outer"]


def assert_blast(reported, shards, failed, weights, culprit=None):
    others = {name: set(shard) for name, shard in shards.items() if name != culprit}
    everything = {name for name, shard in others.items() if shard <= failed}
    part = {name for name, shard in others.items() if shard & failed} - everything
    assert reported["share_losing_all"] == approx(len(everything) / len(others))
    assert reported["share_losing_part"] == approx(len(part) / len(others))
    if "t0" in shards:
        assert (set(reported["losing_all"]), set(reported["losing_part"])) == (everything, part)
    before, after = shares(shards.values()), shares(shards.values(), failed)
    name = reported["busiest_survivor"]["name"]
    assert after[name] / weights[name] == approx(max(after[b] / weights[b] for b in after))
    assert reported["busiest_survivor"] == approx(
        {
            "name": name,
            "share": after[name],
            "extra_load": after[name] / before[name] - 1,
            "largest_extra_load": max(after[b] / before[b] - 1 for b in after),
        }
    )


@pytest.mark.parametrize("seed", range(6))
def test_simulate_says_who_is_hurt(riffle, seed):
    web = virtual_service(seed)
    backends = web["backends"]
    riffle.write(config(web))
    listed, rows = listed_shards(riffle), row_shards(riffle, 64)

    def machines_of(names):
        addresses = {b["address"] for b in backends if b["name"] in names}
        return {b["name"] for b in backends if b["address"] in addresses}

    cases = [
        (["--poison", "t5"], machines_of(listed["t5"]), "t5"),
        (["--poison", key_of(1)], machines_of(listed["t1"]), "t1"),
        (["--poison", "99.9.9.9"], machines_of(explain(riffle, ["99.9.9.9"])[0]["shard"]), None),
        (["--down", "b3", "--down", "10.0.0.2"], {"b3"} | machines_of(["b1"]), None),
    ]
    if zone := backends[1].get("zone"):
        cases.append((["--zone", zone], {b["name"] for b in backends if b["zone"] == zone}, None))
    weights = {b["name"]: b["weight"] for b in backends}
    for options, failed, culprit in cases:
        report = riffle.report("simulate", *options)
        assert set(report["failed"]) == failed
        assert_blast(report["listed"], listed, failed, weights, culprit)
        assert_blast(report["unlisted"], rows, failed, weights)


@pytest.mark.parametrize("name", ["keyless", "8080"])
def test_any_listed_tenant_can_be_the_poison(riffle, name):
    listed = {"keyless": {"shard_size": 3}, "8080": {"match": 81, "shard_size": 4}}
    riffle.write(config(service(8, shard_size=2, key="port", tenants=listed)))
    assert riffle.report("simulate", "--poison", name)["failed"] == sorted(
        listed_shards(riffle)[name]
    )


@pytest.mark.parametrize(
    "settings", [{"key": "flow"}, {"shard_size": 2, "when_shard_down": "rehash"}], ids=str
)
def test_simulate_counts_rehashed_flows_toward_the_survivors(riffle, settings):
    riffle.write(config(service(4, rows=65536, **settings)))
    report = riffle.report("simulate", "--down", "b0", "--down", "b1")
    assert report["unlisted"]["busiest_survivor"]["extra_load"] == approx(1, abs=0.03)


def test_sizing_needs_no_file(riffle):
    report = json.loads(riffle.run("simulate", "--backends", 9, "--tenants", 101, "--json").stdout)
    assert len(report["sizes"]) == 9
    for size, row in enumerate(report["sizes"], 1):
        lost = [sum(b < size for b in shard) for shard in combinations(range(9), size)]
        assert row == approx(
            {
                "shard_size": size,
                "possible_shards": len(lost),
                "share_losing_all": lost.count(size) / len(lost),
                "tenants_losing_all": 100 * lost.count(size) / len(lost),
                "share_losing_part": sum(0 < n < size for n in lost) / len(lost),
                "fixed_share_losing_all": 1 / (9 // size),
                "fleet_headroom": 9 / (9 - size) - 1 if size < 9 else None,
                "tenant_headroom": size / (size - 1) - 1 if size > 1 else None,
            }
        )


HOSTILE = ["<script>&amp;]]>", "%s%n", "a,\"b' c", "=1+1", "+1", "-1", "@a", "é" * 127, "日本"]
SVG = "{http://www.w3.org/2000/svg}"


def hostile_service(count):
    backends = [backend(0, name="</text><x>&"), *map(backend, range(1, count))]
    return service(backends, shard_size=2, tenants={n: key_of(i) for i, n in enumerate(HOSTILE)})


def picture(riffle):
    return ElementTree.fromstring(riffle.run("plan", "-c", "riffle.yaml", "--svg").stdout)


def test_names_stay_text_in_a_spreadsheet(riffle):
    riffle.write(config(hostile_service(8)))
    assert set(listed_shards(riffle)) == {f"'{n}" if n[0] in "=+-@" else n for n in HOSTILE}


def test_the_grid_shows_each_shard_whatever_the_names(riffle):
    web = hostile_service(8)
    riffle.write(config(web))
    svg, names = picture(riffle), sorted(each["name"] for each in web["backends"])
    assert [text.text for text in svg.iter(SVG + "text")][1:] == names + sorted(HOSTILE)
    _, *cells = (rect.get("fill") for rect in svg.iter(SVG + "rect"))
    [(empty, _), _] = Counter(cells).most_common()
    held = [name in shard for shard in listed_shards(riffle).values() for name in names]
    assert [cell != empty for cell in cells] == held


def test_a_large_fleet_is_drawn_as_histograms(riffle):
    riffle.write(config(hostile_service(100)))
    texts = [text.text for text in picture(riffle).iter(SVG + "text")]
    histogram = overlap(listed_shards(riffle).values())["histogram"]
    loads_at = texts.index("Backends, by load as a multiple of the mean")
    assert [int(count) for count in texts[3:loads_at:2]] == histogram
    assert sum(int(count) for count in texts[loads_at + 2 :: 2]) == 100
