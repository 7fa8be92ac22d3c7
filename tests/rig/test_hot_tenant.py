# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""A tenant becomes four times as busy, in real connections, and then quiet again."""

import itertools
import re
import time
from collections import Counter

from checked import site_of
from deployment import SERVICE
from test_continuity import PATIENT, TENANTS, Connection, add_settings

ROUND_S = 0.025


def request(site, source, port=0):
    connection = Connection(site, source, port=port)
    connection.socket.close()
    return connection.backend


def test_the_load_evens_out_and_goes_back(rig):
    site = site_of(rig, *"abc")
    site.network.add_client_prefix(str(TENANTS))
    agent, served = site.agent, Counter()
    sources = busy, *quiet = [str(TENANTS[number]) for number in (1, 2, 3)]
    tenants = {"busy": busy}
    settings = {"key": "source", "shard_size": 1, "check": PATIENT, "tenants": tenants}
    site.start(**settings)
    for name, source in zip(sorted({*"abc"} - {request(site, busy)}), quiet, strict=True):
        tenants[name] = {"match": source, "backends": [name]}
    for _ in range(19):
        request(site, busy)
    pps = agent.packets(SERVICE, "forwarded") / 20 / ROUND_S
    site.configure(**settings, hot={"above": round(1.6 * pps), "max_shard_size": 3})
    add_settings(site, metrics="127.0.0.1:9410")
    agent.command("reload")
    lasting = {}  # by how many steps came before each

    def load(seconds, times_as_busy, ports=None):
        """Returns how many connections each backend took."""
        served.clear()
        began = time.monotonic()
        for turn in range(round(seconds / ROUND_S)):
            time.sleep(max(0, began + turn * ROUND_S - time.monotonic()))
            for source in [*sources, *[busy] * (times_as_busy - 1)]:
                served[request(site, source, next(ports) if ports else 0)] += 1
        if len(steps()) not in lasting:
            lasting[len(steps())] = Connection(site, busy)
        for connection in lasting.values():
            connection.check()
        return served

    def steps():
        return re.findall(r'tenant "(.*?)".* (gains|returns) "', agent.process.log)

    def load_until(count, seconds, times_as_busy):
        deadline = time.monotonic() + seconds
        while len(steps()) < count:
            assert time.monotonic() < deadline, agent.process.log
            load(0.25, times_as_busy)
        agent.status()  # which waits until the step is live

    assert load(1.5, 1) == dict.fromkeys("abc", 60)
    load_until(2, 10, 4)
    # The two that have another tenant are 17% over the mean, and fixed ports leave no chance.
    taken = load(3, 4, itertools.count(10000))
    assert max(taken.values()) <= 1.25 * taken.total() / 3
    load_until(4, 20, 1)
    assert load(2, 1) == dict.fromkeys("abc", 80), agent.process.log
    assert steps() == [("busy", "gains")] * 2 + [("busy", "returns")] * 2
    page = site.balancer.host.run("curl", "-fsS", "--noproxy", "*", "127.0.0.1:9410/metrics").stdout
    for step in "gains", "returns":
        assert f'riffle_hot_steps_total{{service="web",step="{step}"}} 2\n' in page
    for connection in lasting.values():
        connection.socket.close()
