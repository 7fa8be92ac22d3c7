# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Real agents that are peers on one switch, and TCP connections that must keep their backends."""

import http.client
import json
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from balancer import backend_name, config, service
from flows import ACK, SYN, Flow, FlowMaker
from frames import BACKENDS, backend_address, backend_mac
from program import Action, Program
from rig import Agent, Rig, run, wait_until

IDLE_S = 2
METRICS_PORT = 9410


def address_of(number: int) -> str:
    return f"198.51.100.{200 + number}"


def web(backends: int | Iterable[Any] = 4, **settings: Any) -> Any:
    return service(backends, **{"shard_size": 2, "idle_timeout": f"{IDLE_S}s", **settings})


class Member:
    def __init__(self, cluster: "Cluster", number: int) -> None:
        self.address = address_of(number)
        self.host = cluster.rig.host(f"lb{number}")
        self.host.connect("eth0", cluster.switch, self.host.name)
        cluster.plug(self)
        self.host.ip(
            f"address add {self.address}/24 dev eth0",
            *(
                f"neighbour add {backend_address(n)} lladdr {backend_mac(n)} dev eth0"
                for n in BACKENDS
            ),
        )
        self.agent = Agent(self.host, "", env={"LIBXDP_SKIP_DISPATCHER": "1"})
        self.settings: dict[str, Any] = {"metrics": f"127.0.0.1:{METRICS_PORT}"}

    def configure(self, **services: Any) -> None:
        settings = {name: value for name, value in self.settings.items() if value}
        self.agent.configure(config(services) | settings)

    def start(self, **services: Any) -> None:
        self.configure(**services)
        self.agent.start()

    def reload(self, **services: Any) -> None:
        self.configure(**services)
        self.agent.command("reload")

    def program_id(self) -> int:
        return int(self.host.show("link show eth0")[0]["xdp"]["prog"]["id"])

    def _open_program(self) -> Program | None:
        """A peer can make the agent replace it at any time."""
        with suppress(FileNotFoundError):
            return Program(self.program_id())
        return None

    def send(self, flows: Iterable[Flow], *flags: int) -> dict[Flow, str]:
        """Sends a segment with each of the flags, and gives the backend of each flow's first."""
        backends: dict[Flow, str] = {}
        with wait_until(self._open_program, "the program") as program:
            for flow in flows:
                for each in flags:
                    action, output = program.run(flow.frame(each))
                    name = backend_name(output[5]) if action == Action.TX else action.name
                    backends.setdefault(flow, name)
        return backends

    def table(self, name: str) -> list[Any]:
        """The entries of a table in the kernel."""
        program = json.loads(run("bpftool", "-j", "prog", "show", "id", self.program_id()).stdout)
        maps = json.loads(run("bpftool", "-j", "map", "show").stdout)
        found = next(m for m in maps if m["id"] in program["map_ids"] and m["name"] == name)
        dump = json.loads(run("bpftool", "map", "dump", "id", found["id"]).stdout)
        return list(dump[0]["value"][name])

    def leads(self) -> bool:
        return not self.table("service_records")[1]["follows"]

    def peers(self) -> list[str]:
        return [peer["state"] for peer in self.agent.status()["peers"]]

    def status(self) -> Any:
        return self.agent.service("web")

    def drained(self) -> set[str]:
        return {name for name, each in self.agent.backends("web").items() if each["drained"]}

    def get(self, path: str) -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", METRICS_PORT, timeout=30)
        with self.host.entered(), closing(connection):
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def routes(self, table: int = 100) -> set[str]:
        routes = self.host.show("route show table all")
        return {route["dst"] for route in routes if route.get("table") == str(table)}

    def is_ready(self) -> bool:
        return self.get("/ready")[0] == http.HTTPStatus.OK


class Cluster:
    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.switch = rig.host("switch")
        self.switch.ip("link add name bridge up type bridge")
        self.switch.add_addresses("bridge", f"{address_of(0)}/24")
        self.members: list[Member] = []

    def add(self, **settings: Any) -> Member:
        member = Member(self, len(self.members) + 1)
        member.settings |= settings
        self.members.append(member)
        return member

    def start(self, count: int, **services: Any) -> list[Member]:
        """All have the same file, which lists them all."""
        peers = [address_of(number + 1) for number in range(count)]
        members = [self.add(peers=peers) for _ in range(count)]
        for member in members:
            member.start(**services)
        wait_until_in_step(*members)
        return members

    def stop(self) -> None:
        """Fails if an agent has crashed, or if a sanitizer has found something."""
        for process in (member.agent.process for member in self.members):
            assert process.stop() in (0, -signal.SIGKILL), process.log

    def plug(self, member: Member) -> None:
        self.switch.ip(f"link set dev {member.host.name} master bridge")

    def cut_off(self, member: Member) -> None:
        """From its peers. It keeps its carrier and its backends' next hops."""
        self.switch.ip(f"link set dev {member.host.name} nomaster")


def wait_until_in_step(*members: Member) -> None:
    def is_in_step(member: Member) -> bool:
        return set(member.peers()) <= {"connected", "this host"} and member.is_ready()

    wait_until(lambda: all(map(is_in_step, members)), "the peers to catch up")


def wait_until_settled(*members: Member) -> None:
    wait_until(lambda: not any(m.status()["transit"] for m in members), "the change to settle")


def leader_first(members: list[Member]) -> list[Member]:
    wait_until(lambda: sum(member.leads() for member in members) == 1, "one leader")
    return sorted(members, key=Member.leads, reverse=True)


class Traffic:
    """Each connection stays busy on the balancer that it was opened through, and on no other."""

    def __init__(self, maker: FlowMaker) -> None:
        self._maker = maker
        self._groups: list[tuple[Member, dict[Flow, str]]] = []
        self._moved: set[Flow] = set()
        self._done = threading.Event()

    @contextmanager
    def running(self) -> Iterator["Traffic"]:
        thread = threading.Thread(target=self._keep_busy)
        thread.start()
        try:
            yield self
            assert thread.is_alive()
        finally:
            self._done.set()
            thread.join()
        assert not self._moved

    def _keep_busy(self) -> None:
        while not self._done.wait(IDLE_S / 8):
            for member in {member for member, _ in self._groups}:
                self._touch(member, [group for owner, group in self._groups if owner is member])

    def _touch(self, member: Member, groups: list[dict[Flow, str]]) -> None:
        expected = {flow: backend for group in groups for flow, backend in group.items()}
        seen = member.send(expected, ACK)
        self._moved |= {flow for flow in expected if seen[flow] != expected[flow]}

    def open(self, *members: Member) -> set[str]:
        """Returns the backends that the new connections have."""
        groups = [(m, m.send(self._maker.flows(200, "tcp"), SYN, ACK)) for m in members]
        self._groups += groups
        backends = {backend for _, group in groups for backend in group.values()}
        assert backends <= set(map(backend_name, BACKENDS))
        return backends

    def fall_silent(self) -> None:
        self._groups = []

    def assert_kept_by(self, *members: Member) -> None:
        """As if the router moved every connection to each of these in turn."""
        wait_for_news(*members)
        for member in members:
            self._touch(member, [group for _, group in self._groups])
            assert not len(self._moved), f"on {member.host.name}"


def wait_for_news(*members: Member) -> None:
    """An agent that has answered has also passed on, or taken in, the pins that were waiting."""
    for member in members * 3:
        if member.agent.process.running:
            member.agent.status()
