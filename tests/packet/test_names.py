# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Backends that are given by DNS name."""

import time

import pytest

from changes import SEARCH_DOMAIN, web
from frames import backend_address
from rig import wait_until
from rig.dnsmasq import RESOLVER, Dnsmasq

NAMES = [f"cache-{n}.cache" for n in range(4)]


def named(names=NAMES, **settings):
    return web(names, **settings) | {"resolvers": [RESOLVER]}


def records(*numbers):
    """Gives each name, under the search domain, the address of that backend, or none for 0."""
    pairs = zip(NAMES, numbers, strict=True)
    return [(f"{name}.{SEARCH_DOMAIN}", backend_address(n)) for name, n in pairs if n]


@pytest.fixture
def dns(operator):
    server = Dnsmasq(operator.host)
    server.publish(records(1, 2, 3, 4))
    return server


def shards(operator, flows):
    return [answer["shard"] for answer in operator.agent.explain(map(str, flows))]


def wait_for_address(operator, name, number):
    def is_there():
        shown = operator.agent.backends("web")[name]
        return shown["serving"] and shown["address"] == backend_address(number)

    wait_until(is_there, f"{name} to move", 10)


def test_a_new_address_moves_no_tenant_and_no_connection(operator, dns, maker):
    operator.run(named(idle_timeout="2s"))
    started = operator.agent.service("web")
    assert (started["transit"], started["departed"]) == (None, [])
    flows = maker.flows(300, "tcp")
    connections, before = operator.connect(flows), shards(operator, flows)
    assert set(connections.values()) == {"b1", "b2", "b3", "b4"}
    assert before == [answer["shard"] for answer in operator.explain_offline(flows)]

    dns.publish(records(9, 2, 3, 4))
    wait_for_address(operator, NAMES[0], 9)
    assert operator.agent.service("web")["transit"]["backends"] == [NAMES[0]]
    assert shards(operator, flows) == before
    operator.keep_alive_until_settled(connections)
    assert operator.route(flows) == [b.replace("b1", "b9") for b in connections.values()]


def test_a_name_that_vanishes_is_down_and_keeps_its_place(operator, dns, maker):
    dns.publish(records(1, 2, 3, 0))
    operator.run(named())
    flows = maker.flows(300, "tcp")
    before = shards(operator, flows)
    assert operator.agent.backends("web")[NAMES[3]]["address"] is None
    dns.publish(records(0, 2, 3, 4))
    operator.agent.wait_for_serving("web", NAMES[1:])
    gone = operator.agent.backends("web")[NAMES[0]]
    assert (gone["health"], gone["reason"]) == ("down", "its name has no address")
    assert shards(operator, flows) == before
    assert set(operator.route(flows)) == {"b2", "b3", "b4"}
    dns.publish(records(1, 2, 3, 4))
    operator.agent.wait_for_serving("web", NAMES)


def test_an_outage_keeps_the_last_answer(operator, dns, maker):
    operator.run(named())
    flows = maker.flows(100, "tcp")
    picks = operator.route(flows)
    dns.process.kill()
    for change in (lambda: None, operator.restart):
        change()
        wait_until(lambda: "its last answer stands" in operator.agent.process.log, "a lookup")
        operator.reload(named())
        assert operator.agent.serving("web") == set(NAMES)
        assert operator.route(flows) == picks
    dns.start()
    dns.publish(records(9, 2, 3, 4))
    wait_for_address(operator, NAMES[0], 9)


def test_an_outage_at_the_first_start_holds_up_no_other_backend(operator):
    operator.run(named([1, NAMES[0]]))
    assert operator.agent.serving("web") == {"b1"}
    assert f"cannot look up {NAMES[0]}" in operator.agent.process.log


def test_a_name_is_looked_up_again_when_its_ttl_ends(operator):
    dns = Dnsmasq(operator.host, ttl_s=2)
    dns.publish([("a.example", backend_address(1))])
    began = time.monotonic()
    operator.run(named(["a.example"], shard_size=1))
    dns.publish([("a.example", backend_address(2))])
    wait_for_address(operator, "a.example", 2)
    assert 2 <= time.monotonic() - began < 4
    assert dns.queries("a.example") == 2


def test_the_lowest_ipv4_address_is_taken_and_else_ipv6(operator, dns, maker):
    both = [backend_address(7), backend_address(5), backend_address(1, 6)]
    dns.publish([("six.example", backend_address(6, 6))] + [("both.example", a) for a in both])
    operator.run(named([{"name": "six", "address": "six.example."}, "both.example"]))
    addresses = {name: each["address"] for name, each in operator.agent.backends("web").items()}
    assert addresses == {"six": backend_address(6, 6), "both.example": backend_address(5)}
    assert set(operator.route(maker.flows(100, "tcp"))) == {"b5", "b6"}
    operator.agent.command("drain", "six.example.", backend_address(5))
    assert operator.drained() == {"six", "both.example"}


def test_a_reload_returns_once_its_names_are_live(operator, dns, maker):
    def pointing_at(name):
        return named([*NAMES[:2], {"name": "third", "address": name}])

    operator.run(named(NAMES[:2]))
    connections = operator.connect(maker.flows(100, "tcp"))
    for number in (3, 4):
        operator.reload(pointing_at(NAMES[number - 1]))
        assert set(operator.route(maker.flows(100, "tcp"))) == {"b1", "b2", f"b{number}"}
    operator.assert_in_place(connections)
