# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""/ready and the routes say whether each service can be served from this host."""

import time

import pytest

from balancer import backend
from cluster import address_of, web
from frames import SERVICE, backend_address
from rig import wait_until

WEB, MAIL = set(SERVICE.values()), {"203.0.113.2"}
CUT_OFF = "no backend can be reached and passes its check"
SERVICES = {
    "web": web(2),
    "mail": web([backend(3), backend(4)], listen=["tcp://203.0.113.2:25"]),
}


def wait_for_routes(member, routes, table=100):
    wait_until(lambda: member.routes(table) == routes, f"routes to just {routes}")


def reroute(member, verb, *numbers):
    member.host.ip(*(f"route {verb} unreachable {backend_address(n)}" for n in numbers))


@pytest.fixture
def member(cluster):
    started = cluster.add(route_table=100)
    started.start(**SERVICES)
    wait_for_routes(started, WEB | MAIL)
    return started


def test_a_service_that_is_cut_off_from_its_backends_is_not_ready(member):
    """github/glb-director#92"""
    assert member.get("/ready") == (200, "mail: ready\nweb: ready\n")
    reroute(member, "add", 1, 2, 3)
    wait_for_routes(member, MAIL)
    assert member.get("/ready") == (503, f"mail: ready\nweb: {CUT_OFF}\n")
    assert member.get("/ready/web") == (503, f"web: {CUT_OFF}\n")
    assert member.get("/ready/mail") == (200, "mail: ready\n")
    for path in ("/ready/we", "/ready/", "/readyweb", "/"):
        assert member.get(path)[0] == 404
    reroute(member, "delete", 1)
    wait_for_routes(member, WEB | MAIL)
    assert member.is_ready()


def test_routes_stay_for_the_connections_of_drained_backends(member):
    member.agent.command("drain", "b1", "b2")
    time.sleep(0.4)
    assert member.is_ready() and member.routes() == WEB | MAIL


def test_routes_follow_the_link_and_the_program(cluster, member):
    cluster.switch.ip(f"link set dev {member.host.name} down")
    wait_for_routes(member, set())
    assert member.get("/ready/web") == (503, "web: the link is down\n")
    cluster.switch.ip(f"link set dev {member.host.name} up")
    wait_for_routes(member, WEB | MAIL)
    member.host.ip("link set dev eth0 xdp off")
    wait_for_routes(member, set())
    assert member.get("/ready/web") == (503, "web: the program is not attached\n")


def test_routes_follow_a_reload_and_leave_others_alone(member):
    member.host.ip("route add 192.0.2.1 dev eth0 table 100")
    member.settings["route_table"] = 1000
    member.reload(web=web(2))
    wait_for_routes(member, WEB, 1000)
    assert member.routes() == {"192.0.2.1"}
    member.settings["route_table"] = None
    member.reload(web=web(2))
    wait_for_routes(member, set(), 1000)


def test_an_agent_that_is_catching_up_keeps_routes_only_while_it_can_serve(member):
    member.agent.process.kill()
    member.settings["peers"] = [address_of(9)]
    reroute(member, "add", 1, 2)
    member.start(**SERVICES)
    wait_for_routes(member, MAIL)
    assert member.get("/ready/mail") == (503, "mail: catching up with peers\n")


@pytest.mark.parametrize("killed", [False, True], ids=["with an agent", "without"])
def test_routes_outlast_the_agent_and_go_with_detach(member, killed):
    if killed:
        member.agent.process.kill()
    assert member.routes() == WEB | MAIL
    member.agent.command("detach")
    member.agent.process.wait()
    assert member.routes() == set()
