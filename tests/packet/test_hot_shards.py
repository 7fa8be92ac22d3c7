# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Which members a busy tenant gains, and what becomes of them."""

import time
from collections import Counter

from balancer import backend, config
from changes import web
from flows import SYN, pack
from key_readers import name_of
from keyed import framed, keyed, picks, query
from rig import wait_until

# Any loop that sends at all is far above this.
HOT = {"above": 5, "max_shard_size": 4}


def flows_from(maker, source):
    return maker.siblings(maker.flow("tcp", 4)._replace(source=pack(source)), 60)


def extras(agent):
    return {
        each["tenant"]: each["extra_backends"] for each in agent.service("web")["hot"]["shards"]
    }


def shards(agent, names):
    return {name: each["shard"] for name, each in zip(names, agent.explain(names), strict=True)}


def test_growth_keeps_the_promises_through_a_restart_and_reloads(operator, maker):
    fleet = [backend(number, zone=f"z{number % 3}") for number in range(1, 13)]
    tenants = {f"t{number}": f"192.0.2.{number}" for number in range(6)}
    settings = {"tenants": tenants, "max_overlap": 1, "hot": HOT}
    operator.run(web(fleet, **settings))
    agent, names, busy = operator.agent, [*tenants, "9.9.9.9", "9.9.9.8"], ["t0", "9.9.9.9"]
    before, flows = shards(agent, names), flows_from(maker, "192.0.2.0")
    connections = operator.connect(flows + flows_from(maker, "9.9.9.9"))

    def have_grown():
        operator.assert_in_place(connections)
        return [len(each) for each in extras(agent).values()] == [2, 2]

    wait_until(have_grown, "both to grow")
    gained, after = extras(agent), shards(agent, names)
    assert after == {name: before[name] + gained.get(name, []) for name in names}
    assert set(operator.route(maker.siblings(flows[0], 100))) == set(after["t0"])
    for name in busy:
        assert sorted(Counter(int(each[1:]) % 3 for each in after[name]).values()) == [1, 1, 2]
    assert max(len({*after["t0"]} & {*after[name]}) for name in tenants.keys() - busy) <= 1

    operator.restart()
    assert shards(agent, names) == after
    operator.reload(web(fleet, **settings | {"hot": HOT | {"max_shard_size": 3}}))
    assert extras(agent) == {name: gained[name][:1] for name in busy}
    gone = gained["t0"][0]
    operator.reload(web([each for each in fleet if each["name"] != gone], **settings))
    assert gone not in extras(agent).get("t0", []) + shards(agent, names)["t0"]
    operator.reload(web(fleet, tenants=tenants, max_overlap=1))
    assert (shards(agent, names), extras(agent)) == (before, {})


def test_a_zone_grows_unless_a_member_has_failed_and_gains_no_failed_one(operator, maker):
    service = keyed("dns", hot=HOT, shard_size=2) | {"backends": [*map(backend, range(1, 5))]}
    operator.run(config({"web": service}))
    shard = shards(operator.agent, ["loud.com"])["loud.com"]
    dead, alive = sorted({"b1", "b2", "b3", "b4"} - set(shard))
    frames = framed(maker, (query(name_of(f"n{n}.loud.com")) for n in range(60)))

    def send_for(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            picks(operator, frames)
            time.sleep(0.05)

    operator.take_out("web", shard[0], dead)
    send_for(1.2)
    assert not extras(operator.agent)
    operator.put_back("web", shard[0])
    wait_until(lambda: alive in picks(operator, frames), "the zone to grow")
    send_for(2.1)
    assert extras(operator.agent) == {"loud.com": [alive]}


def test_a_quiet_peer_keeps_the_size_that_a_busy_one_needs(cluster, maker):
    busy, quiet = cluster.start(2, web=web(6, hot=HOT | {"max_shard_size": 3})["services"]["web"])
    flows = flows_from(maker, "9.9.9.9")
    wait_until(lambda: busy.send(flows, SYN) and extras(quiet.agent), "the peer to follow")
    end = time.monotonic() + 6  # longer than a shard takes to cool
    while time.monotonic() < end:
        seen = busy.send(flows, SYN)
        time.sleep(0.1)
    assert (len(set(seen.values())), quiet.send(flows, SYN)) == (3, seen)
    assert [each.status()["hot"]["returns"] for each in (busy, quiet)] == [0, 0]
