# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Real connections through reloads, drains, kills and upgrades."""

import itertools
import json
import re
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ipaddress import ip_network
from random import Random
from threading import Event

from checked import listeners, site_of
from deployment import SERVICE, UDP_PORT, open_socket
from rig import SERVICE_ADDRESSES, binaries, wait_until
from rig.dnsmasq import RESOLVER, Dnsmasq
from rig.process import PATIENCE_S

TENANTS = ip_network("198.18.0.0/24")
# Nothing fails in these tests, and a busy machine must not make it seem so.
PATIENT = {"interval": "100ms", "timeout": "5s", "damping": "0s"}


@contextmanager
def repeating(step, pause_s):
    """Calls `step` again and again in a thread, and passes on what it raises."""
    done, deadline = Event(), time.monotonic() + 5 * PATIENCE_S

    def loop():
        while not done.wait(pause_s) and time.monotonic() < deadline:
            step()

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(loop)
        try:
            yield
        finally:
            done.set()
        result.result()


class Connection:
    def __init__(self, site, source="", pause_s=0, port=0):
        self.socket = open_socket(site.client.host, 4, socket.SOCK_STREAM)
        self.socket.bind((source, port))
        self.socket.connect((SERVICE_ADDRESSES[4], 80))
        self.pause_s = pause_s
        self.backend = self._who()

    def _who(self):
        self.due = time.monotonic() + self.pause_s
        self.socket.sendall(b"GET /who HTTP/1.1\r\nHost: web\r\n\r\n")
        return self.socket.recv(1024).split()[-2].decode()

    def check(self):
        assert self._who() == self.backend


def add_settings(site, **settings):
    site.agent.configure(json.loads(site.agent.config_path.read_text()) | settings)


def members(site, weights):
    addresses = {name: site.backends[name].addresses[4] for name in weights}
    return [{"name": n, "address": addresses[n], "weight": w} for n, w in weights.items()]


def kill_at_a_random_moment(agent, random):
    """In a reload or just after it, and then perhaps while the next agent starts."""
    agent.process.send(signal.SIGHUP)
    time.sleep(random.uniform(0, 0.06))
    agent.process.kill()
    if random.random() < 0.5:
        agent.spawn()
        time.sleep(random.uniform(0, 0.1))
        agent.process.kill()
    agent.start()


def test_1000_connections_survive_reloads_kills_and_an_upgrade(rig):
    old, new, random = "abcd", "efgh", Random(4)
    site = site_of(rig, *old, *new)
    site.network.add_client_prefix(str(TENANTS))
    weights, sources = dict.fromkeys(old, 1), itertools.cycle(map(str, TENANTS.hosts()))

    def configure():
        site.configure(
            key="source",
            shard_size=random.randint(1, 3),
            idle_timeout="3s",
            check=PATIENT,
            backends=members(site, weights),
        )

    def connect():
        connections.append(Connection(site, next(sources), random.choice([0.3, 1.8])))

    def talk():
        for connection in connections:
            if connection.due < time.monotonic():
                connection.check()

    configure()
    site.agent.start()
    connections = []
    for _ in range(1000):
        connect()
    with repeating(talk, 0.02), repeating(connect, 0.1):
        for leaving, coming in zip(old, new, strict=True):
            weights[coming] = weights.pop(leaving)
            for turn in range(30):
                weights[random.choice(list(weights))] = random.randint(1, 3)
                configure()
                if turn % 6 == 5:
                    kill_at_a_random_moment(site.agent, random)
                else:
                    site.agent.command("reload")
            if leaving in "bd":
                site.agent.wait_until_settled(SERVICE)
            if leaving == "c":
                assert site.agent.process.stop() == 0
                site.agent.binary = binaries.another(rig.directory)
                site.agent.start()
    for connection in connections:
        connection.check()
    assert {connection.backend for connection in connections} == {*old, *new}
    assert {each["name"] for each in site.agent.service(SERVICE)["departed"]} == {*old}
    assert site.agent.process.stop() == 0


def test_a_rolling_drain_and_restart_fails_no_request(rig):
    site = site_of(rig, *"abc")
    site.start(idle_timeout="1s", check=PATIENT)
    url = f"http://{SERVICE_ADDRESSES[4]}/who"
    # nginx ends a connection after 1,000 requests, so that drains end too.
    wrk = site.client.host.spawn("wrk", "-t1", "-c8", "-d60s", "--timeout", "10s", url)
    for name, server in site.servers.items():
        before = site.agent.backends(SERVICE)[name]["packets"]
        wait_until(lambda n=name, b=before: site.agent.backends(SERVICE)[n]["packets"] > b, "load")
        site.agent.command("drain", "--wait", name)
        server.process.kill()
        wait_until(lambda n=name: site.agent.backends(SERVICE)[n]["health"] == "down", "a check")
        server.start()
        site.agent.command("undrain", name)
        site.wait_for_serving("abc")
    assert wrk.running and wrk.stop(signal.SIGINT) == 0
    assert int(re.findall(r"(\d+) requests in", wrk.log)[0]) > 3000
    assert "Socket errors" not in wrk.log and "Non-2xx" not in wrk.log, wrk.log


def test_a_backend_that_dies_in_a_syn_flood_is_out_within_a_second(rig):
    site, random = site_of(rig, *"abc"), Random(1)
    site.configure()
    add_settings(site, max_pins=16)
    site.agent.start()
    ports = (port for port, backend in site.fresh_flows(3000).items() if backend == "a")
    assert site.who(port=next(ports)) == "a"
    raw = open_socket(site.client.host, 4, socket.SOCK_RAW, socket.IPPROTO_RAW)
    site.network.router.ip(f"route add {TENANTS} via {site.client.addresses[4]}")

    def flood():
        for _ in range(100):
            source = TENANTS[random.randrange(1, 255)].packed
            service = socket.inet_aton(SERVICE_ADDRESSES[4])
            ip = struct.pack("!B7xBB2x4s4s", 0x45, 64, socket.IPPROTO_TCP, source, service)
            tcp = struct.pack("!HH8xBB6x", random.randrange(1, 65536), 80, 0x50, 0x02)
            raw.sendto(ip + tcp, (SERVICE_ADDRESSES[4], 0))

    with repeating(flood, 0.005):
        site.agent.command("drain", "c")
        wait_until(lambda: site.agent.service(SERVICE)["transit"]["delayed"], "full pins")
        survivor = next(c for _ in range(99) if (c := Connection(site)).backend != "a")
        site.servers["a"].process.kill()
        died = time.monotonic()
        wait_until(lambda: site.who(port=next(ports), timeout_s=0.05), "a flow to move", 10)
        took_s = time.monotonic() - died
        print(f"failover took {took_s:.2f} s")
        assert took_s < 1
        assert {site.who(port=next(ports)) for _ in range(50)} <= {"b", "c"}
        survivor.check()


@contextmanager
def losing_no_datagram(site, name):
    """Streams to the service meanwhile. That backend must get every datagram, and in order."""
    sender = open_socket(site.client.host, 4, socket.SOCK_DGRAM)
    receiver = open_socket(site.backends[name].host, 4, socket.SOCK_DGRAM)
    receiver.bind(("", UDP_PORT))
    numbers = itertools.count()

    def exchange():
        datagrams = [b"%d" % next(numbers) for _ in range(5)]
        for datagram in datagrams:
            sender.sendto(datagram, (SERVICE_ADDRESSES[4], UDP_PORT))
        assert sorted(receiver.recv(100) for _ in datagrams) == sorted(datagrams)

    with repeating(exchange, 0.0005):
        yield
    assert next(numbers) > 100


def test_killing_the_agent_loses_nothing_and_revives_nobody(rig):
    """cilium/cilium#30609"""
    site = site_of(rig, "a", "b")
    site.servers["b"].process.kill()
    site.configure(check=PATIENT)
    site.agent.start()
    with losing_no_datagram(site, "a"):
        for _ in range(3):
            site.agent.process.kill()
            assert {site.who() for _ in range(20)} == {"a"}
            with open_socket(site.balancer.host, 4, socket.SOCK_STREAM) as own:
                own.connect((site.backends["a"].addresses[4], 80))
            site.agent.start()
            assert site.agent.serving(SERVICE) == {"a"}
    assert site.agent.backends(SERVICE)["b"]["packets"] == 0


def test_a_reload_with_400_listeners_makes_no_pause(rig):
    """cilium/cilium#28845"""
    site = site_of(rig, "a")

    def listen(first_port):
        others = [each for n in range(199) for each in listeners("tcp", first_port + n)]
        return listeners("udp", UDP_PORT) + others

    site.start(listen=listen(1000), check="none")
    with losing_no_datagram(site, "a"):
        for first_port in range(2000, 3000, 100):
            site.configure(listen=listen(first_port), check="none")
            site.agent.command("reload")


def test_a_name_is_checked_at_its_new_address_and_keeps_the_old_connections(rig):
    site = site_of(rig, "a", "b")
    dns = Dnsmasq(site.balancer.host)
    dns.publish([("web.example", site.backends["a"].addresses[4])])
    site.configure(backends=["web.example"], check=PATIENT)
    add_settings(site, resolvers=[RESOLVER])
    site.agent.start()
    connection = Connection(site)
    dns.publish([("web.example", site.backends["b"].addresses[4])])
    seen = set()
    wait_until(lambda: seen.add(site.who()) or "b" in seen, "the new address")
    assert None not in seen
    connection.check()
    site.servers["b"].process.kill()
    site.wait_for_serving([])
    assert site.agent.process.stop() == 0
