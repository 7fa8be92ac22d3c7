# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Which backends a tenant reaches: listeners, keys, zones, groups and weights."""

from itertools import combinations

import pytest

from balancer import backend, backend_name, chosen_backend, service
from flows import MANY, pack
from frames import FAMILIES, PROTOCOLS, SERVICE, endpoint, listeners
from program import Action
from shares import ROWS, assert_even, assert_shares


def names(*numbers):
    return frozenset(map(backend_name, numbers))


def shard_of(balancer, maker, flow):
    """The backends that the flow's tenant reaches. Enough flows to find all of a shard of 4."""
    return frozenset(balancer.route(maker.siblings(flow, 64)))


def shards(balancer, maker):
    return [shard_of(balancer, maker, flow) for flow in maker.flows(max(MANY // 200, 60))]


def test_8_choose_2_yields_all_28_pairs_evenly(balancer, maker):
    def pair_of(flow):
        reached = set()
        for _ in range(64):
            reached.add(chosen_backend(program, flow._replace(source_port=maker.port())))
            if len(reached) == 2:
                break
        return frozenset(reached)

    balancer.start(web=service(8, shard_size=2))
    with balancer.program() as program:
        pairs = [pair_of(flow) for flow in maker.flows(MANY // 2)]
    assert_even(pairs, [names(*pair) for pair in combinations(range(1, 9), 2)], ROWS)


@pytest.mark.parametrize("size", [1, 3, 5, 16])
def test_a_tenant_spreads_evenly_over_its_shard_and_no_further(balancer, maker, size):
    balancer.start(web=service(16, shard_size=size))
    flow = maker.flow()
    [answer] = balancer.agent.explain([str(flow)])
    assert len(set(answer["shard"])) == size
    assert_even(balancer.route(maker.siblings(flow, MANY // 20)), answer["shard"])


def flip(address, bit):
    """Bits count from the left."""
    return (int.from_bytes(address) ^ 1 << (8 * len(address) - 1 - bit)).to_bytes(len(address))


def assert_prefix_is_the_key(balancer, flows, field, length):
    """With shards of 1, flows of one tenant share a backend."""

    def flipped(bit):
        return [flow._replace(**{field: flip(getattr(flow, field), bit)}) for flow in flows]

    homes = balancer.route(flows)
    assert balancer.route(flipped(length - 1)) != homes
    for bit in range(length, 8 * len(flows[0].source)):
        assert balancer.route(flipped(bit)) == homes, f"bit {bit}"


@pytest.mark.parametrize(
    ("settings", "lengths"),
    [
        ({}, (32, 56)),
        ({"prefix_length": {"ipv4": 21, "ipv6": 43}}, (21, 43)),
        ({"prefix_length": {"ipv4": 9, "ipv6": 65}}, (9, 65)),
        ({"prefix_length": {"ipv6": 128}}, (32, 128)),
    ],
    ids=str,
)
def test_key_source(balancer, maker, settings, lengths):
    balancer.start(web=service(16, shard_size=1, **settings))
    for family, length in zip(FAMILIES, lengths, strict=True):
        flows = [maker.flow(family=family) for _ in range(10)]
        assert_prefix_is_the_key(balancer, flows, "source", length)


@pytest.mark.parametrize(
    ("settings", "lengths"),
    [({}, (32, 128)), ({"prefix_length": {"ipv4": 30, "ipv6": 126}}, (30, 126))],
    ids=str,
)
def test_key_destination(balancer, maker, settings, lengths):
    addresses = {4: [f"203.0.113.{i}" for i in range(32, 64)]}
    addresses[6] = [f"2001:db8:ffff::{i:x}" for i in range(32, 64)]
    listen = [f"tcp://{endpoint(address, 80)}" for address in addresses[4] + addresses[6]]
    balancer.start(web=service(16, listen=listen, key="destination", shard_size=1, **settings))
    for family, length in zip(FAMILIES, lengths, strict=True):
        flows, from_others = (
            [maker.flow("tcp", family)._replace(destination=pack(to)) for to in addresses[family]]
            for _ in range(2)
        )
        assert balancer.route(flows) == balancer.route(from_others)
        assert_prefix_is_the_key(balancer, flows, "destination", length)


def test_key_port(balancer, maker):
    balancer.start(web=service(4, listen=listeners(None), key="port", shard_size=1))
    ports = maker.sample(range(1, 65536), 1000)
    first, second = (balancer.route(maker.flow()._replace(port=p) for p in ports) for _ in range(2))
    assert first == second
    assert_even(first, names(1, 2, 3, 4), ROWS)


def test_key_flow_spreads_one_client_over_the_fleet(balancer, maker):
    balancer.start(web=service(12, key="flow"))
    flows = maker.siblings(maker.flow(), MANY // 20)
    picks = balancer.route(flows)
    assert_even(picks, names(*range(1, 13)), ROWS)
    assert balancer.route(flows) == picks


def test_a_listener_with_a_port_wins_over_one_for_all_ports(balancer, maker):
    balancer.start(
        rest=service([backend(1)], listen=listeners(None), shard_size=1),
        web=service([backend(2)], shard_size=1),
    )
    wanted = {0: "b1", 1: "b1", 79: "b1", 80: "b2", 81: "b1", 65535: "b1"}
    for family in FAMILIES:
        for protocol in PROTOCOLS:
            flows = [maker.flow(protocol, family)._replace(port=port) for port in wanted]
            assert balancer.route(flows) == list(wanted.values())


def test_a_listener_for_all_ports_keeps_to_its_protocol_and_address(balancer, maker):
    balancer.start(rest=service(1, listen=[f"udp://{SERVICE[4]}"], shard_size=1))
    ours = maker.flow("udp", 4)
    assert balancer.route([ours]) == ["b1"]
    for other in ours._replace(protocol="tcp"), ours._replace(destination=pack("203.0.113.2")):
        assert balancer.send(other.first_frame())[:2] == (Action.PASS, other.first_frame())


def test_each_of_many_listeners_finds_its_own_service(balancer, maker):
    flows = [
        maker.flow("tcp", 4)._replace(
            destination=bytes([203, 0, 113, 1 + i % 20]), port=1 + i // 20
        )
        for i in range(400)
    ]
    listen = [f"tcp://{str(flow).split()[2]}" for flow in flows]
    balancer.start(
        **{f"s{n}": service([backend(n + 1)], listen=listen[n::7], shard_size=1) for n in range(7)}
    )
    assert balancer.route(flows) == [backend_name(i % 7 + 1) for i in range(400)]


@pytest.mark.parametrize(("size", "spread"), [(2, [0, 1, 1]), (3, [1, 1, 1]), (4, [1, 1, 2])])
def test_a_shard_spreads_over_zones(balancer, maker, size, spread):
    zones = [names(*range(first, 13, 3)) for first in (1, 2, 3)]
    backends = [backend(n, zone=f"zone-{n % 3}") for n in range(1, 13)]
    balancer.start(web=service(backends, shard_size=size))
    for shard in shards(balancer, maker):
        assert sorted(len(shard & zone) for zone in zones) == spread


def test_a_tenant_gets_one_whole_group(balancer, maker):
    groups = {"a": (1, 5), "b": (2, 6), "c": (3, 4, 7)}
    backends = [backend(n, group=group) for group, numbers in groups.items() for n in numbers]
    balancer.start(web=service(backends))
    assert set(shards(balancer, maker)) == {names(*numbers) for numbers in groups.values()}


@pytest.mark.parametrize("settings", [{"shard_size": 1}, {"key": "flow"}], ids=str)
def test_load_follows_weight(balancer, maker, settings):
    weights = {1: 1, 2: 2, 3: 4, 4: 0}
    balancer.start(web=service([backend(n, weight=w) for n, w in weights.items()], **settings))
    assert_shares(balancer.route(maker.flows(MANY // 5)), {"b1": 1, "b2": 2, "b3": 4}, ROWS)
