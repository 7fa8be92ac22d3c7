# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""A fault of the balancer's own marks nobody down, even where one failure is a verdict."""

import json
import resource
import signal
import socket
import time

import pytest

from checked import apply, assert_nobody_falls, filters, site_of, wait_for_down
from deployment import SERVICE, open_socket
from rig import SERVICE_ADDRESSES, run, wait_until

STRICT = {"http": "/who", "fall": 1, "timeout": "500ms"}


@pytest.fixture
def site(rig):
    site = site_of(rig, "a")
    apply(site, STRICT)
    site.wait_for_serving(["a"])
    return site


def wait_for_log(site, text):
    wait_until(lambda: text in site.agent.process.log, f'"{text}" in the log', 20)


def assert_checks_go_on(site):
    assert_nobody_falls(site)
    site.servers["a"].process.kill()
    wait_for_down(site, "a", "refused")


def test_no_descriptors(site):
    pid = site.agent.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    wait_for_log(site, "cannot probe: Too many open files")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert_checks_go_on(site)


@pytest.mark.parametrize("direct", [False, True])
def test_no_ports(site, direct):
    apply(site, {**STRICT, "direct": direct})
    with open_socket(site.balancer.host, 4, socket.SOCK_STREAM) as hog:
        hog.bind(("", 20000))
        site.balancer.host.run("sysctl", "net.ipv4.ip_local_port_range=20000 20000")
        wait_for_log(site, "cannot probe")
        assert_nobody_falls(site)
        site.balancer.host.run("sysctl", "net.ipv4.ip_local_port_range=30000 60000")
    assert_checks_go_on(site)


def test_a_full_table_of_probes(site):
    shown = site.balancer.host.run("tc", "-json", "filter", "show", "dev", "eth0", "egress").stdout
    program = json.loads(shown)[-1]["options"]["prog"]["id"]
    ids = json.loads(run("bpftool", "--json", "prog", "show", "id", program).stdout)["map_ids"]
    maps = (json.loads(run("bpftool", "--json", "map", "show", "id", n).stdout) for n in ids)
    (table,) = (found for found in maps if found["name"] == "probe_detours")
    keys = [n.to_bytes(table["bytes_key"], "little").hex(" ") for n in range(table["max_entries"])]
    value = "0 " * table["bytes_value"]

    def fill():
        lines = (f"map update id {table['id']} key hex {key} value {value}\n" for key in keys)
        return (
            run("bpftool", "batch", "file", "-", stdin="".join(lines), check=False).returncode == 0
        )

    wait_until(fill, "a moment with no probe in the table")
    wait_for_log(site, "cannot probe: the table of probes is full")
    assert_nobody_falls(site)
    run("bpftool", "map", "delete", "id", table["id"], "key", "hex", *keys[0].split())
    assert_checks_go_on(site)


def test_no_memory(site):
    """The agent gives up, and the next one finds the backend as it was."""
    starved = site.agent.process
    resource.prlimit(starved.pid, resource.RLIMIT_CORE, (0, 0))
    resource.prlimit(starved.pid, resource.RLIMIT_AS, (0, 0))
    starved.send(signal.SIGHUP)
    wait_until(lambda: not starved.running or "refused" in starved.log, "an allocation to fail")
    starved.kill()
    assert "is down" not in starved.log
    assert site.who() == "a"
    apply(site, STRICT)
    assert_checks_go_on(site)


@pytest.mark.parametrize(("stall_s", "gives_up"), [(0.5, False), (1.3, True)])
def test_a_stalled_agent(rig, stall_s, gives_up):
    """The server greets only after the stall, when the timeout has passed by the clock."""
    site = site_of(rig, "a")
    with open_socket(site.backends["a"].host, 4, socket.SOCK_STREAM) as listener:
        listener.bind((SERVICE_ADDRESSES[4], 7000))
        listener.listen()
        site.configure(check={"expect": "hi", "port": 7000, "timeout": "450ms"})
        site.agent.spawn()
        with listener.accept()[0] as probe:
            site.agent.process.send(signal.SIGSTOP)
            time.sleep(stall_s)
            site.agent.process.send(signal.SIGCONT)
            time.sleep(0.05)
            with listener.accept()[0] if gives_up else probe as latest:
                latest.sendall(b"hi")
                site.wait_for_serving(["a"])
    assert ("the agent was stalled" in site.agent.process.log) == gives_up
    assert "is down" not in site.agent.process.log


@pytest.mark.parametrize(
    "removal", ["qdisc delete dev eth0 clsact", "filter delete dev eth0 ingress"]
)
def test_filters_that_someone_removes_are_put_back(site, removal):
    site.balancer.host.run("tc", *removal.split())
    wait_for_log(site, "are back")
    assert filters(site, "ingress") + filters(site, "egress") == ["riffle_reply", "riffle_probe"]
    assert_checks_go_on(site)


def test_status_says_why_a_first_probe_cannot_be_sent(rig):
    site = site_of(rig, "a")
    rules = "table ip mute { chain out { type filter hook output priority 0; policy drop; }; }"
    site.balancer.host.run("nft", rules)
    site.configure(check={"timeout": "100ms"})
    site.agent.spawn()
    wait_for_log(site, "cannot probe")
    backend = site.agent.backends(SERVICE)["a"]
    assert backend["health"] == "checking"
    assert backend["reason"].startswith("cannot probe")
