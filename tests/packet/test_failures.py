# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Where new connections go when backends fail. No tuple is sent twice across a change."""

import pytest

from balancer import backend_name, service
from flows import MANY
from rig import wait_until
from shares import ROWS, assert_even

FLEET = {backend_name(number) for number in range(1, 9)}


def explain(balancer, flows):
    return balancer.agent.explain(map(str, flows))


def homes(balancer, flows):
    """Where the flows would go now, without sending them."""
    return [answer["backend"] for answer in explain(balancer, flows)]


def assert_only_their_flows_move(balancer, flows, failed, survivors, rows=float("inf")):
    before = homes(balancer, flows)
    balancer.take_out("web", *failed)
    moves = list(zip(before, balancer.route(flows), strict=True))
    assert [(old, new) for old, new in moves if old not in failed and old != new] == []
    assert_even([new for old, new in moves if old in failed], survivors, rows)


@pytest.mark.parametrize("size", [2, 4, 7])
def test_as_members_fail_their_flows_spread_over_the_rest_of_the_shard(balancer, maker, size):
    balancer.start(web=service(8, shard_size=size))
    tenant = maker.flow("tcp")
    shard = explain(balancer, [tenant])[0]["shard"]
    ports = maker.sample(range(1, 65536), min(MANY // 2, 60000))
    for turn, failed in enumerate(maker.sample(shard, min(size - 1, 4))):
        shard.remove(failed)
        flows = [tenant._replace(source_port=port) for port in ports[turn::4]]
        assert_only_their_flows_move(balancer, flows, [failed], shard)


@pytest.mark.parametrize("settings", [{"shard_size": 3}, {"key": "flow"}], ids=str)
def test_a_failed_backend_loads_the_whole_fleet_evenly(balancer, maker, settings):
    balancer.start(web=service(8, **settings))
    flows = maker.flows(MANY // 4, "tcp")
    assert_only_their_flows_move(balancer, flows, ["b3"], FLEET - {"b3"}, ROWS / 8)


def test_a_backend_that_returns_gets_its_new_flows_again(balancer, maker):
    balancer.start(web=service(8, shard_size=3))
    flows = maker.flows(500, "tcp")
    before = homes(balancer, flows)
    balancer.take_out("web", "b1", "b2")
    balancer.put_back("web", "b1", "b2")
    assert balancer.route(flows) == before


def lose_a_shard(balancer, maker, **settings):
    """Returns new flows of a tenant with no member left, after checking that others stay put."""
    balancer.start(web=service(8, shard_size=2, **settings))
    tenant, others = maker.flow("tcp"), maker.flows(500, "tcp")
    lost = set(explain(balancer, [tenant])[0]["shard"])
    left = [set(answer["shard"]) - lost for answer in explain(balancer, others)]
    balancer.take_out("web", *lost)
    for members, pick in zip(left, balancer.route(others), strict=True):
        assert pick in members or not members
    return maker.siblings(tenant, 500), lost


@pytest.mark.parametrize("policy", ["hold", "drop"])
def test_a_tenant_whose_shard_is_unreachable_gets_no_other_backend(balancer, maker, policy):
    flows, _ = lose_a_shard(balancer, maker, when_shard_down=policy)
    before = balancer.agent.packets("web", "shard_down")
    assert set(balancer.route(flows)) == {None}
    assert balancer.agent.packets("web", "shard_down") == before + len(flows)


def test_rehash_leaves_the_shard_only_when_all_of_it_is_down(balancer, maker):
    flows, lost = lose_a_shard(balancer, maker, when_shard_down="rehash")
    assert set(balancer.route(flows)) <= FLEET - lost


def test_rehash_finds_the_last_backend_and_then_drops(balancer, maker):
    balancer.start(web=service(8, shard_size=2, when_shard_down="rehash"))
    balancer.take_out("web", *FLEET - {"b5"})
    assert set(balancer.route(maker.flows(2000, "tcp"))) == {"b5"}
    balancer.take_out("web", "b5")
    assert set(balancer.route(maker.flows(100, "tcp"))) == {None}


def start_with_failing_checks(balancer, **settings):
    """Nothing on the link answers."""
    check = {"interval": "200ms", "timeout": "100ms", "fall": 1}
    balancer.start(web=service(8, shard_size=2, check=check, **settings))
    backends = balancer.agent.backends
    wait_until(lambda: {b["health"] for b in backends("web").values()} == {"down"}, "the checks")


def test_by_default_a_shard_that_fails_its_checks_is_used_as_if_healthy(balancer, maker):
    start_with_failing_checks(balancer)
    flows = maker.flows(500, "tcp")
    healthy = balancer.explain_offline(flows)
    assert balancer.route(flows) == [answer["backend"] for answer in healthy]


def test_drop_sends_nothing_to_a_shard_that_fails_its_checks(balancer, maker):
    start_with_failing_checks(balancer, when_shard_down="drop")
    assert set(balancer.route(maker.flows(100, "tcp"))) == {None}
    assert balancer.agent.packets("web", "shard_down") == 100
