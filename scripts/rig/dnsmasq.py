# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""dnsmasq on a host's loopback, as the authority for names under .example and .cache."""

import signal
from collections.abc import Iterable

from rig.host import Host
from rig.process import wait_until

RESOLVER = "127.0.0.1:5353"


class Dnsmasq:
    def __init__(self, host: Host, ttl_s: int = 1) -> None:
        self._host = host
        self._ttl_s = ttl_s
        self._path = host.directory / "hosts"
        self._path.touch()
        self.start()

    def start(self) -> None:
        self.process = self._host.spawn(
            *("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"),
            *("--port=5353", "--log-queries", "--local=/example/cache/"),
            *(f"--local-ttl={self._ttl_s}", f"--addn-hosts={self._path}"),
        )
        wait_until(self._readings, "dnsmasq to start")

    def _readings(self) -> int:
        return self.process.log.count(f"read {self._path}")

    def publish(self, records: Iterable[tuple[str, str]]) -> None:
        """Replaces all its pairs of name and address."""
        before = self._readings()
        self._path.write_text("".join(f"{address} {name}\n" for name, address in records))
        self.process.send(signal.SIGHUP)
        wait_until(lambda: self._readings() > before, "dnsmasq to read its names")

    def queries(self, name: str) -> int:
        return self.process.log.count(f"query[A] {name} ")
