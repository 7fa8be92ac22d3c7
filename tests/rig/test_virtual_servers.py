# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Several names at one address, and the fingerprint of a running balancer."""

import json
import socket

import pytest

from deployment import Deployment, open_socket
from rig import RIFFLE, run

CHECK_PORT = 8080
NAMES = [f"v{i}" for i in range(6)]


@pytest.fixture
def site(rig):
    site = Deployment(rig)
    site.add_backend("a")
    return site


def configure(site, **settings):
    backends = [{"name": name, "address": site.backends["a"].addresses[4]} for name in NAMES]
    site.configure(key="source", shard_size=2, backends=backends, **settings)


def test_names_at_one_address_are_probed_once(site):
    with open_socket(site.backends["a"].host, 4, socket.SOCK_STREAM) as listener:
        listener.bind(("", CHECK_PORT))
        listener.listen(16)
        configure(site, check={"port": CHECK_PORT, "interval": "1m"})
        site.agent.start()
        site.wait_for_serving(NAMES)
        listener.accept()[0].close()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert site.who() == "a"


def test_status_shows_the_fingerprint_that_plan_does(site):
    seen = set()
    for match in "192.0.2.0/24", "192.0.2.0/25":
        configure(site, tenants={"acme": match})
        if seen:
            site.agent.reload(site.agent.config_path.read_text())
        else:
            site.agent.start()
        planned = json.loads(run(RIFFLE, "plan", "--json", "-c", site.agent.config_path).stdout)
        assert site.agent.status()["fingerprint"] == planned["fingerprint"]
        assert planned["fingerprint"] in site.agent.command("status", check=False).stdout
        seen.add(planned["fingerprint"])
    assert len(seen) == 2
