# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""A balancer, and across a veth one host that is every backend."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from rig import SECRET, Agent, Host, Rig, wait_until
from workloads import BACKENDS_IPV4, BACKENDS_IPV6, Services

NGINX_CONF = """
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 1000; }
http { access_log off; server { listen 80 backlog=1024; return 200; } }
"""


def accepts_connections(host: Host) -> bool:
    with host.entered(), socket.socket() as client:
        return client.connect_ex(("127.0.0.1", 80)) == 0


def add_fleet(rig: Rig, balancer: Host) -> None:
    fleet = rig.host("fleet")
    balancer.connect("eth0", fleet, "eth0")
    balancer.add_addresses("eth0", "198.18.255.1/16", "2001:db8:b::ffff:1/64")
    fleet.add_addresses(
        "eth0",
        *(f"{address}/16" for address in BACKENDS_IPV4),
        *(f"{address}/64" for address in BACKENDS_IPV6),
    )
    (fleet.directory / "nginx.conf").write_text(NGINX_CONF)
    fleet.spawn("nginx", "-p", fleet.directory, "-c", "nginx.conf", "-e", "stderr")
    wait_until(lambda: accepts_connections(fleet), "nginx to listen")


@contextmanager
def unstarted_agent(services: Services) -> Iterator[Agent]:
    """On a new balancer, which knows no neighbour yet."""
    with Rig() as rig:
        balancer = rig.host("balancer")
        add_fleet(rig, balancer)
        config = {"interface": "eth0", "secret": SECRET, "services": services}
        # A program under the dispatcher cannot be tail called.
        yield Agent(balancer, config, env={"LIBXDP_SKIP_DISPATCHER": "1"})


def start_fully(agent: Agent) -> None:
    """Returns once every backend takes traffic."""

    def all_serve() -> bool:
        services = agent.status()["services"]
        return all(backend["serving"] for each in services for backend in each["backends"])

    agent.start()
    wait_until(all_serve, "every backend to serve")
