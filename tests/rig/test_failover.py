# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Health checks decide which backends get new flows."""

import socket
import time

import pytest

from deployment import SERVICE, Deployment, open_socket
from rig import wait_until

CHECK_PORT = 8080
NGINX_ANSWERS_CHECKS = (
    "table ip checks { chain in { type nat hook prerouting priority 0;"
    f" tcp dport {CHECK_PORT} redirect to 80; }}; }}"
)


@pytest.fixture
def site(rig):
    site = Deployment(rig)
    site.add_backend("a")
    site.add_backend("b")
    return site


def kill(site):
    site.servers["a"].process.kill()


def silence(site):
    rules = "table inet mute { chain input { type filter hook input priority 0; policy drop; }; }"
    site.backends["a"].host.run("nft", rules)


@pytest.mark.parametrize(("fail", "deadline_s"), [(kill, 1), (silence, 3)])
def test_by_default_a_failed_backend_gets_no_new_flows_after(site, fail, deadline_s):
    site.start(key="source", shard_size=2)
    flows = site.fresh_flows(2000)
    ports = (port for port, backend in flows.items() if backend == "a")
    assert site.who(port=next(ports)) == "a"

    fail(site)
    failed_at = time.monotonic()
    wait_until(lambda: site.who(port=next(ports), timeout_s=0.02), "a flow to move", 10)
    took_s = time.monotonic() - failed_at

    print(f"failover took {took_s:.2f} s")
    assert took_s < deadline_s
    assert {site.who(port=next(ports)) for _ in range(20)} == {"b"}


def test_a_backend_that_comes_back_gets_its_flows_back(site):
    site.start(check={"interval": "50ms"})
    flows = site.fresh_flows(20)
    kill(site)
    site.wait_for_serving(["b"])
    site.servers["a"].start()
    site.wait_for_serving(["a", "b"])
    assert {port: site.who(port=port) for port in flows} == flows


def test_an_http_check_notices_what_a_tcp_check_cannot(site):
    for server in site.servers.values():
        (server.files / "healthz").touch()
    site.start(check={"http": "/healthz", "interval": "50ms"})
    (site.servers["a"].files / "healthz").unlink()
    site.wait_for_serving(["b"])
    assert "404" in site.agent.backends(SERVICE)["a"]["reason"]
    assert {site.who() for _ in range(20)} == {"b"}


class ScriptedCheck:
    """Holds each HTTP probe of backend "a" until the test answers it. Backend "b" always passes."""

    def __init__(self, site, **check):
        self._site = site
        self.listener = open_socket(site.backends["a"].host, 4, socket.SOCK_STREAM)
        self.listener.bind(("", CHECK_PORT))
        self.listener.listen()
        site.backends["b"].host.run("nft", NGINX_ANSWERS_CHECKS)
        site.configure(
            check={
                "http": "/who",
                "port": CHECK_PORT,
                "interval": "20ms",
                "timeout": "10s",
                **check,
            }
        )
        site.agent.spawn()
        self._take_probe()

    def _take_probe(self):
        self._probe, _ = self.listener.accept()
        self.request = self._probe.recv(4096).decode()

    def answer(self, status):
        """Returns whether "a" is up once the next probe shows that this one was judged."""
        with self._probe:
            self._probe.sendall(b"HTTP/1.0 %d Scripted\r\nContent-Length: 0\r\n\r\n" % status)
        self._take_probe()
        return self._site.agent.backends(SERVICE)["a"]["health"] == "up"


def test_only_consecutive_results_count_toward_rise_and_fall(site):
    check = ScriptedCheck(site, rise=3, fall=2, host="web.example")
    assert check.request.startswith("GET /who ")
    assert "\r\nHost: web.example\r\n" in check.request
    assert check.answer(200)  # the first result is a verdict by itself
    falling = [check.answer(status) for status in (500, 200, 500, 500)]
    assert falling == [True, True, True, False]
    rising = [check.answer(status) for status in (200, 200, 500, 200, 200, 200)]
    assert rising == [False, False, False, False, False, True]


def test_a_backend_gets_no_traffic_before_it_has_passed(site):
    check = ScriptedCheck(site, rise=1)
    assert site.agent.backends(SERVICE)["a"]["health"] == "checking"
    assert "a" not in {site.who(timeout_s=0.03) for _ in range(10)}
    assert not check.answer(503)
    site.wait_for_serving(["b"])
    assert {site.who() for _ in range(20)} == {"b"}
    assert site.agent.backends(SERVICE)["a"]["packets"] == 0
    assert check.answer(200)
    site.wait_for_serving(["a", "b"])
    assert {site.who() for _ in range(40)} == {"a", "b"}
