# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""How the program gets onto an interface, stays there without the agent, and leaves."""

import json
import signal

import pytest

from deployment import Deployment
from rig import run, wait_until


@pytest.fixture
def site(rig):
    site = Deployment(rig)
    site.add_backend("a")
    return site


def exists(kind, number):
    return run("bpftool", kind, "show", "id", number, check=False).returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=repr)
def test_forwarding_outlives_the_agent_and_the_next_one_takes_over(site, number):
    site.start()
    assert site.agent.process.stop(number) == (-number if number == signal.SIGKILL else 0)
    assert site.agent.command("status", check=False).returncode == 1
    assert site.who() == "a"

    site.add_backend("b")
    site.start()
    assert {site.who() for _ in range(40)} == {"a", "b"}


@pytest.mark.parametrize("agent_runs", [True, False], ids=["running", "stopped"])
def test_detach_removes_everything(site, agent_runs):
    host = site.balancer.host
    site.start()
    program = site.agent.status()["program_id"]
    maps = json.loads(run("bpftool", "--json", "prog", "show", "id", program).stdout)["map_ids"]
    if not agent_runs:
        site.agent.process.stop()

    site.agent.command("detach")

    assert site.agent.process.wait() == 0
    assert "xdp" not in host.show("link show eth0")[0]
    assert "managed" not in host.run("ip", "neigh", "show", "nud", "all").stdout
    assert site.who(timeout_s=0.2) is None
    wait_until(lambda: not exists("prog", program), "the kernel to free the program")
    wait_until(lambda: not any(exists("map", m) for m in maps), "the kernel to free the maps")


def test_native_mode_needs_no_notice(site):
    site.start()
    assert site.agent.status()["mode"] == "native"
    assert "generic" not in site.agent.process.log


def test_generic_mode_is_announced_and_forwards(site):
    """A bridge has no native XDP."""
    host = site.balancer.host
    host.ip(
        f"link add br0 address {host.mac('eth0')} up type bridge",
        "address flush dev eth0",
        "link set eth0 master br0",
        f"address add {site.balancer.addresses[4]}/24 dev br0",
    )
    site.start(interface="br0")
    assert site.agent.status()["mode"] == "generic"
    assert "generic" in site.agent.process.log
    assert "generic" in site.agent.command("status").stdout
    assert site.who() == "a"
