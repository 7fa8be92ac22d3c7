# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Reports on backends that are given by DNS name, which ask no server."""

from rig.agent import SECRET


def configuration(addresses):
    backends = [{"name": f"c{n}", "address": each} for n, each in enumerate(addresses)]
    web = {"listen": ["tcp://203.0.113.1:80"], "forward": "ipip", "shard_size": 2}
    return {
        "interface": "eth0",
        "secret": SECRET,
        "services": {"web": web | {"backends": backends}},
    }


def test_names_give_the_same_reports_as_addresses(riffle):
    def reports(addresses):
        riffle.write(configuration(addresses))
        return (
            riffle.report("plan")["services"],
            riffle.report("simulate", "--down", addresses[0], "--down", "c1"),
            riffle.report("explain", "--down", "c0", "tcp 192.0.2.7:4000 203.0.113.1:80"),
        )

    by_name = reports([f"cache-{n}.cache" for n in range(6)])
    assert by_name == reports([f"198.51.100.{n + 1}" for n in range(6)])
