# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Health through reloads, long outages and flapping."""

import time

import pytest

from checked import apply, site_of, wait_for_down
from deployment import SERVICE
from rig import wait_until

HEALTHZ = {"http": "/healthz"}


@pytest.fixture
def site(rig):
    site = site_of(rig, "a", "b")
    for name in site.backends:
        set_health(site, name, True)
    return site


def set_health(site, name, passes):
    path = site.servers[name].files / "healthz"
    path.touch() if passes else path.unlink()


def turn(site, passes):
    set_health(site, "a", passes)
    site.wait_for_serving(["a", "b"] if passes else ["b"])


def packets(site):
    return {name: each["packets"] for name, each in site.agent.backends(SERVICE).items()}


def test_a_reload_that_adds_a_check_takes_out_a_dead_backend(site):
    site.start(check="none")
    site.servers["a"].process.kill()
    apply(site, {})
    site.wait_for_serving(["b"])
    assert {site.who() for _ in range(20)} == {"b"}


def test_a_reload_that_mends_the_port_brings_backends_up(site):
    apply(site, {"port": 81})
    wait_for_down(site, "a", "refused")
    apply(site, {"port": 80})
    site.wait_for_serving(["a", "b"])


def test_a_backend_returns_only_by_passing_however_long_it_is_down(site):
    set_health(site, "a", False)
    apply(site, {**HEALTHZ, "damping": "100ms"})
    time.sleep(0.6)  # thirty intervals
    assert "is up" not in site.agent.process.log
    assert site.agent.serving(SERVICE) == {"b"}
    turn(site, True)


def test_a_weighted_backend_that_flaps_gets_nothing_while_down_and_keeps_its_counts(site):
    backends = [
        {"name": name, "address": site.backends[name].addresses[4], "weight": weight}
        for name, weight in (("a", 3), ("b", 1))
    ]
    apply(site, HEALTHZ, backends=backends)
    site.wait_for_serving(["a", "b"])
    for _ in range(3):
        before = packets(site)
        assert "a" in {site.who() for _ in range(20)}
        turn(site, False)
        fallen = packets(site)
        assert {site.who() for _ in range(20)} == {"b"}
        turn(site, True)
        risen = packets(site)
        assert before["a"] < fallen["a"] == risen["a"]
        assert before["b"] <= fallen["b"] < risen["b"]


def test_with_hold_a_flapping_cache_keeps_its_keys(site):
    apply(site, HEALTHZ, key="source", shard_size=1, when_shard_down="hold")
    site.wait_for_serving(["a", "b"])
    home = site.who()
    for passes in (False, True, False):
        set_health(site, home, passes)
        site.wait_for_serving({"a", "b"} - (set() if passes else {home}))
        assert {site.who() for _ in range(10)} == {home}


def test_a_third_fall_is_held_and_status_says_so(site):
    apply(site, {**HEALTHZ, "interval": "200ms", "rise": 1, "fall": 1, "damping": "1m"})
    for passes in (True, False, True, False, True):
        turn(site, passes)
    assert "flapping" not in site.agent.process.log
    began = time.monotonic()
    turn(site, False)
    set_health(site, "a", True)
    reason = site.agent.backends(SERVICE)["a"]["reason"]
    assert "flapping" in reason
    assert "HTTP status 404" in reason
    wait_until(lambda: "a" in site.agent.serving(SERVICE), "the hold to end")
    assert time.monotonic() - began >= 8 * 0.2
