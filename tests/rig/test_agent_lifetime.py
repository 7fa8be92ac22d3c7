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


def test_the_agent_exits_when_its_interface_is_removed(site):
    site.start()
    site.balancer.host.ip("link delete eth0")
    assert site.agent.process.wait() == 1
    assert "eth0 was removed" in site.agent.process.log


def test_a_renamed_interface_can_be_detached(site):
    site.start()
    site.agent.process.stop()
    site.balancer.host.ip("link set eth0 down", "link set eth0 name wan0")
    assert "give --interface" in site.agent.command("detach", check=False).stderr
    site.agent.command("detach", "--interface", "wan0")
    assert "xdp" not in site.balancer.host.show("link show wan0")[0]


def test_an_interface_without_ethernet_is_refused(site):
    site.balancer.host.ip("tuntap add tun0 mode tun")
    site.configure(interface="tun0")
    site.agent.spawn()
    assert site.agent.process.wait() == 1
    assert "not Ethernet" in site.agent.process.log


def test_metrics_follow_a_reload_to_a_wider_address(site):
    site.start(check={"http": "/who", "host": "example.test:8080"})
    config = json.loads(site.agent.config_path.read_text())
    config["services"]['w"e\\b'] = config["services"].pop("web")
    for address in ("127.0.0.1", "0.0.0.0"):
        site.agent.reload({**config, "metrics": f"{address}:9410"})
    assert site.who() == "a"
    page = site.balancer.host.run("curl", "-fsS", "--noproxy", "*", "127.0.0.2:9410/metrics").stdout
    values = dict(line.rsplit(" ", 1) for line in page.splitlines() if not line.startswith("#"))
    service = r'service="w\"e\\b"'
    assert values[f'riffle_backend_up{{{service},backend="a"}}'] == "1"
    assert int(values[f'riffle_packets_total{{{service},outcome="forwarded"}}']) >= 3
    assert int(values[f'riffle_backend_packets_total{{{service},backend="a"}}']) >= 3
