# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Whichever peer a connection's packets reach, they go to the same backend."""

import signal
import time

import pytest

from balancer import backend
from cluster import (
    IDLE_S,
    Traffic,
    leader_first,
    wait_until_in_step,
    wait_until_settled,
    web,
)
from flows import ACK, MANY, SYN
from rig import wait_until

SETTLE_S = IDLE_S + 1
TENANTS = {
    "low": {"match": ["1.0.0.0/8", "16.0.0.0/4", "2001::/18"], "shard_size": 3},
    "high": {"match": ["64.0.0.0/3", "2001:8000::/17"]},
}


def fleet(*numbers):
    return [backend(number) for number in numbers]


@pytest.fixture
def traffic(cluster, maker):
    with Traffic(maker).running() as running:
        yield running


@pytest.mark.parametrize("order", [1, -1], ids=["leader first", "follower first"])
def test_staggered_reloads_move_no_connection(cluster, traffic, order):
    before = web(4, tenants={"low": TENANTS["low"]})
    after = web(fleet(2, 3, 4, 5, 6), shard_size=3, tenants=TENANTS)
    early, late = both = leader_first(cluster.start(2, web=before))[::order]
    traffic.open(*both)
    early.reload(web=after)
    for pause_s in (0, SETTLE_S):
        time.sleep(pause_s)
        assert traffic.open(early) == {"b2", "b3", "b4", "b5", "b6"}
        assert traffic.open(late) == {"b1", "b2", "b3", "b4"}
        traffic.assert_kept_by(*both)
    late.reload(web=after)
    traffic.open(*both)
    wait_until_settled(*both)
    traffic.assert_kept_by(*both)


def test_refreshes_keep_a_peers_pins_until_they_are_idle(cluster, traffic):
    busy, quiet = both = cluster.start(2, web=web(4))
    traffic.open(busy)
    for member in both:
        member.reload(web=web(fleet(5, 6)))
    time.sleep(2 * IDLE_S + 0.5)
    wait_until_settled(*both)
    assert quiet.status()["pins"] == 200
    traffic.assert_kept_by(quiet)
    traffic.fall_silent()
    for member in both:
        wait_until(lambda m=member: not m.status()["departed"], "the old backends to go")
        assert member.status()["pins"] == 0


def test_a_newcomer_is_ready_only_with_every_pin_and_the_old_shards(cluster, maker):
    after = web(fleet(4, 5, 6, 7, 8), tenants=TENANTS, idle_timeout="10m")
    (old,) = cluster.start(1, web=web(4, tenants={"high": TENANTS["high"]}, idle_timeout="10m"))
    idle, busy = (old.send(maker.flows(count, "tcp"), SYN) for count in (1000, 2 * MANY))
    old.reload(web=after)
    assert old.send(busy, ACK) == busy
    new = old.send(maker.flows(MANY // 10, "tcp"), SYN, ACK)
    wait_until(lambda: old.status()["pins"] > 1.5 * MANY, "the pins to be counted")

    newcomer = cluster.add(peers=[old.address], route_table=100)
    old.agent.process.send(signal.SIGSTOP)
    newcomer.start(web=after)
    assert newcomer.get("/ready") == (503, "web: catching up with peers\n")
    time.sleep(0.3)
    assert not newcomer.routes()
    old.agent.process.send(signal.SIGCONT)
    wait_until(newcomer.is_ready, "the newcomer")
    newcomer.agent.process.kill()
    for connections in (new, idle, busy):
        assert newcomer.send(connections, ACK) == connections


def test_a_newcomer_that_starts_before_its_network_still_catches_up(cluster, traffic):
    (old,) = cluster.start(1, web=web(4, idle_timeout="10m"))
    traffic.open(old)
    old.reload(web=web(6, idle_timeout="10m"))
    traffic.open(old)
    newcomer = cluster.add(peers=[old.address])
    newcomer.host.ip("route add unreachable 198.51.100.0/25", f"route add prohibit {old.address}")
    newcomer.start(web=web(6, idle_timeout="10m"))
    newcomer.host.ip(f"route delete {old.address}", "route delete 198.51.100.0/25")
    wait_until(newcomer.is_ready, "the newcomer")
    traffic.assert_kept_by(newcomer)


def test_drains_spread_even_to_a_peer_that_was_down(cluster, traffic):
    first, second = cluster.start(2, web=web(4, shard_size=3))
    first.agent.command("drain", "b1")
    wait_until(lambda: second.drained() == {"b1"}, "the drain to spread")
    second.agent.wait_for_serving("web", ["b2", "b3", "b4"])
    assert "b1" not in traffic.open(second)
    first.agent.process.kill()
    second.agent.command("undrain", "b1")
    second.agent.command("drain", "b2")
    first.agent.start()
    wait_until_in_step(first, second)
    assert first.drained() == second.drained() == {"b2"}
    traffic.assert_kept_by(first, second)


def test_another_peer_leads_when_the_leaders_agent_is_killed(cluster, traffic):
    leader, *others = everyone = leader_first(cluster.start(3, web=web(4)))
    traffic.open(*everyone)
    for member in everyone:
        member.reload(web=web(6))
    leader.agent.process.kill()
    traffic.open(*everyone)
    wait_until_settled(*others)
    assert all(member.is_ready() for member in others)
    leader.agent.start()
    wait_until_in_step(*everyone)
    traffic.assert_kept_by(*everyone)


def test_a_peer_that_missed_a_whole_change_keeps_its_connections(cluster, traffic):
    here, away = both = cluster.start(2, web=web(4))
    traffic.open(*both)
    cluster.cut_off(away)
    here.reload(web=web(fleet(3, 4, 5, 6)))
    wait_until_settled(here)
    traffic.open(*both)
    wait_until(lambda: "connected" not in here.peers() + away.peers(), "the loss to be noticed")
    assert here.is_ready() and away.is_ready()
    cluster.plug(away)
    wait_until(lambda: "catching up" in away.peers(), "the partition to heal")
    wait_until_in_step(*both)
    traffic.assert_kept_by(*both)


def test_a_full_table_on_one_peer_delays_all(cluster, traffic):
    leader, small = both = leader_first(cluster.start(2, web=web(4)))
    small.settings["max_pins"] = 10
    small.reload(web=web(4))
    traffic.open(small)
    for member in both:
        member.reload(web=web(8))
    time.sleep(SETTLE_S + 0.5)
    assert small.status()["transit"]["delayed"]
    assert leader.status()["transit"] and not leader.status()["transit"]["delayed"]
    traffic.fall_silent()
    wait_until_settled(*both)


def test_pins_take_the_other_connection_when_a_peer_is_unlisted(cluster, traffic):
    first, second = both = cluster.start(2, web=web(4, idle_timeout="10m"))
    second.settings["peers"] = [second.address]
    for member in both:
        member.reload(web=web(6, idle_timeout="10m"))
    wait_until_in_step(first)
    traffic.open(*both)
    traffic.assert_kept_by(*both)


def test_changes_leak_no_slot_or_layout_and_rebuilds_stop(cluster):
    def pair(turn):
        named = [backend(n, name=f"turn{turn}-{n}") for n in (1, 2)]
        return web(named, idle_timeout="1s")

    both = cluster.start(2, web=pair(0))
    for turn in range(1, 6):
        for member in both[:: (-1) ** turn]:
            member.reload(web=pair(turn))
    wait_until(lambda: not any(m.status()["departed"] for m in both), "the old backends to go")
    for member in both * 2:
        member.reload(web=pair(5))
    wait_until_in_step(*both)
    programs = [member.program_id() for member in both]
    for member in both:
        assert sum(bool(record["service"]) for record in member.table("backend_records")) == 2
        layouts = member.table("service_records")[1]["layouts"]
        assert sum(bool(layout["members"]) for layout in layouts) == 1
    time.sleep(0.6)
    assert [member.program_id() for member in both] == programs
