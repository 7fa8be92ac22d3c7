# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""A balancer that is reloaded and restarted, with connections that stay open meanwhile."""

import json
from collections.abc import Iterable
from typing import Any

from balancer import Balancer, backend, config, service
from flows import ACK, Flow
from frames import SERVICE
from program import Program
from rig import RIFFLE, Agent, Process, Rig
from rig.process import Result

SEARCH_DOMAIN = "cluster.example"
Connections = dict[Flow, str | None]


def web(backends: int | Iterable[Any], **settings: Any) -> dict[str, Any]:
    """A configuration with that one service. A number in the list stands for that backend."""
    if not isinstance(backends, int):
        backends = [backend(each) if isinstance(each, int) else each for each in backends]
    sharding = {} if settings.get("key") == "flow" else {"shard_size": 2}
    return config({"web": service(backends, **sharding | settings)})


def other_service(port: int, backends: int = 2) -> dict[str, Any]:
    return service(backends, key="flow", listen=[f"tcp://{SERVICE[4]}:{port}"])


class Operator(Balancer):
    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        env = {"LIBXDP_SKIP_DISPATCHER": "1", "LOCALDOMAIN": SEARCH_DOMAIN}
        self.agent = Agent(self.host, "", env)

    def program(self) -> Program:
        """Whichever is attached now, with or without an agent."""
        self._counters = None
        return Program(self.host.show("link show eth0")[0]["xdp"]["prog"]["id"])

    def run(self, configuration: dict[str, Any]) -> None:
        self.agent.configure(configuration)
        self.agent.start()

    def reload(self, configuration: dict[str, Any], *options: str, check: bool = True) -> Result:
        self.agent.configure(configuration)
        return self.agent.command("reload", *options, check=check)

    def restart(self) -> None:
        self.agent.process.kill()
        self.agent.start()

    def begin(self, *words: str) -> Process:
        """Runs a command in the background."""
        return self.host.spawn(RIFFLE, *words, "--state-dir", self.agent.state_dir)

    def connect(self, flows: list[Flow]) -> Connections:
        connections = dict(zip(flows, self.route(flows), strict=True))
        self.assert_in_place(connections)
        return connections

    def assert_in_place(self, connections: Connections) -> None:
        assert self.route(connections, ACK) == list(connections.values())

    def keep_alive_until_settled(self, connections: Connections) -> None:
        while self.agent.service("web")["transit"]:
            self.assert_in_place(connections)
        self.assert_in_place(connections)

    def drained(self, service_name: str = "web") -> set[str]:
        return {name for name, each in self.agent.backends(service_name).items() if each["drained"]}

    def top(self, *options: str | int) -> Any:
        return json.loads(self.agent.command("top", "--json", *options).stdout)

    def metrics(self) -> dict[str, int]:
        page = self.host.run("curl", "-fsS", "--noproxy", "*", "127.0.0.1:9410/metrics").stdout
        rows = (line.rsplit(" ", 1) for line in page.splitlines() if not line.startswith("#"))
        return {name: int(value) for name, value in rows}
