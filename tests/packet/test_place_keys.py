# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""`key: country` and `asn`, beside Python's reader of the same databases, and combinations."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from itertools import product

import maxminddb
import pytest

from balancer import config
from flows import pack
from frames import SERVICE, listeners
from key_readers import name_of
from keyed import assert_tenants, frame_of, keyed, query
from samples import ASNS, COUNTRIES, sample

# Where a database repeats its IPv4 networks.
ALIASES = [ip_network(prefix) for prefix in ("::/8", "2001::/32", "2002::/16")]
BRITISH, SWEDISH, NOWHERE = "81.2.69.160", "89.160.20.128", "192.0.2.7"


def place_in(record):
    if "autonomous_system_number" in record:
        return f"AS{record['autonomous_system_number']}"
    return record.get("country", record.get("registered_country", {})).get("iso_code")


def edges(path):
    """The first and last address of every network and every gap, each with its place."""
    with maxminddb.open_database(str(path), maxminddb.MODE_MEMORY) as database:
        for kind, start, end in (IPv4Address, 0, 2**32), (IPv6Address, 2**120, 2**128):
            at = start
            while at < end:
                first = kind(at)
                record, length = database.get_with_prefix_len(first)
                at += 2 ** (first.max_prefixlen - length)
                if not any(first in alias for alias in ALIASES):
                    yield from ((each, place_in(record or {})) for each in (first, kind(at - 1)))


def flow_from(maker, source, protocol="udp"):
    address = ip_address(source)
    return maker.flow(protocol, address.version)._replace(source=address.packed)


@pytest.mark.parametrize(
    ("key", "database", "listed"),
    [
        ("country", COUNTRIES, {"SE": "se", "JP": "JP"}),
        ("asn", ASNS, {"AS1221": 1221, "AS237": "as237"}),
    ],
    ids=["country", "asn"],
)
def test_both_ends_of_every_network(balancer, maker, key, database, listed):
    path = sample(database)
    tenants = {"ours": list(listed.values())}
    balancer.start(web=keyed(key, database=str(path), tenants=tenants, listen=listeners(80)))
    cases = list(edges(path))
    frames = [
        flow_from(maker, each, maker.choice(["tcp", "udp"])).first_frame() for each, _ in cases
    ]
    shards = assert_tenants(balancer, frames, ["ours" if x in listed else x for _, x in cases])
    assert shards.keys() > {None, "ours"} and len({tuple(each) for each in shards.values()}) > 10


def test_a_reload_picks_up_a_new_database_and_refuses_a_damaged_one(operator, maker):
    path, original = operator.host.directory / "places.mmdb", sample(COUNTRIES).read_bytes()
    tenants = {"old": {"match": "GB", "backends": "b1"}, "new": {"match": "ZZ", "backends": "b2"}}
    web = config(
        {"web": keyed("country", database=path.name, tenants=tenants, listen=listeners(80))}
    )

    def new_flows():
        return [flow_from(maker, BRITISH, "tcp") for _ in range(50)]

    path.write_bytes(original)
    operator.run(web)
    connections = operator.connect(new_flows())
    fingerprint = operator.agent.status()["fingerprint"]
    assert set(connections.values()) == {"b1"}

    path.write_bytes(original[: len(original) // 2])
    refused = operator.reload(web, check=False)
    assert refused.returncode == 1 and "places.mmdb" in refused.stderr
    assert set(operator.route(new_flows())) == {"b1"}

    path.write_bytes(original.replace(b"\x42GB", b"\x42ZZ"))
    operator.reload(web)
    assert set(operator.route(new_flows())) == {"b2"}
    operator.assert_in_place(connections)
    assert operator.agent.status()["fingerprint"] != fingerprint


def test_each_country_and_zone_together_are_a_tenant(balancer, maker):
    balancer.start(dns=keyed(["dns", "country"], database=str(sample(COUNTRIES))))
    places = {
        BRITISH: "GB",
        "2.125.160.216": "GB",
        SWEDISH: "SE",
        "2001:218::1": "JP",
        NOWHERE: "unknown",
    }
    zones = [f"zone{number}.co.uk" for number in range(40)]
    frames, tenants = [], []
    for source, place in places.items():
        for zone in zones:
            name = name_of(f"{'a.' * maker.randrange(20)}{zone}")
            frames.append(frame_of(flow_from(maker, source), query(name)))
            tenants.append(f"{place},{zone}")
        frames.append(frame_of(flow_from(maker, source), b"no question"))
        tenants.append(None)
    shards = assert_tenants(balancer, frames, tenants)
    assert sum(shards[f"GB,{zone}"] != shards[f"SE,{zone}"] for zone in zones) > 30
    assert len({shards[f"unknown,{zone}"][0] for zone in zones}) > 10


def test_a_combination_changes_with_each_part_and_with_nothing_else(balancer, maker):
    key = ["source", "destination", "port", {"payload": {"offset": 1, "length": 1}}]
    listen = [f"udp://{address}" for address in (SERVICE[4], "203.0.113.2")]
    balancer.start(game=keyed(key, listen=listen, prefix_length={"ipv4": 24}))
    frames, tenants = [], []
    for cell, port, host, network in product([*range(32)] * 2, (80, 81), (1, 2), (0, 1)):
        flow = flow_from(maker, f"10.0.{network}.{maker.randrange(256)}")
        flow = flow._replace(destination=pack(f"203.0.113.{host}"), port=port)
        frames.append(frame_of(flow, maker.randbytes(1) + bytes([cell])))
        tenants.append(f"10.0.{network}.0/24,203.0.113.{host},{port},{cell:02x}")
    shards = assert_tenants(balancer, frames, tenants)
    for step in (1, 2, 4, 8):
        assert sum(shards[tenants[n]] != shards[tenants[n ^ step]] for n in range(256)) > 200
