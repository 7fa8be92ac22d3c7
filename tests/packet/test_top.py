# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""`riffle top` and the metrics name the heaviest tenants, by their real keys."""

import os
import pty
import re
import signal
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor

from pytest import approx

from balancer import config
from changes import web
from crowd import FIRST_SOURCE, Crowd, flow_from, passing_rates
from flows import ACK
from keyed import MEMCACHED_FRAME, frame_of, keyed, picks, query
from rig import RIFFLE, wait_until

METRICS = {"metrics": "127.0.0.1:9410"}
HOSTILE = b'\x1b[2J"\\\xff\x9b%s{}'
ESCAPED = r'\x1b[2J"\x5c\xff\x9b%s{}'


def names(operator, *options):
    return [tenant["tenant"] for tenant in operator.top(*options)["tenants"]]


def cache_get(key):
    return frame_of(flow_from("192.0.2.1"), MEMCACHED_FRAME + b"get " + key + b"\r\n")


def test_it_names_ten_of_a_million_within_two_seconds(operator):
    operator.run(web(8) | METRICS)
    crowd = Crowd(1_000_000, loud_sources=10, loud_percent=20, quiet_sources=1_000_000)
    with operator.program() as program, ThreadPoolExecutor() as pool:
        sending = pool.submit(crowd.send, program, 2.5)
        wait_until(lambda: operator.agent.packets("web", "forwarded"), "the first packet")
        time.sleep(1.7)  # `top` takes another quarter of a second
        tenants = operator.top()["tenants"]
        series = [name for name in operator.metrics() if "top_tenant" in name]
        began, ended = sending.result()
    each = 0.02 * 2_500_000 / (ended - began)
    found = {tenant["tenant"]: tenant["packets_per_second"] for tenant in tenants[:10]}
    assert found == approx({str(FIRST_SOURCE + n): each for n in range(10)}, rel=0.1)
    assert tenants[10]["packets_per_second"] < each / 10
    assert len(series) == 4 * 20
    assert all(any(f'tenant="{name}"' in line for line in series) for name in found)


def test_one_command_names_the_tenant_that_sends_ten_times_the_rest_and_its_backends(operator):
    operator.run(web(8, tenants={"acme": "192.0.2.0/28"}))
    loud = [flow_from(f"192.0.2.{n}", "tcp", 1000 + n) for n in range(10)]
    frames = [flow.frame(ACK) for flow in loud[1:]] + [loud[0].first_frame()]
    frames += [flow_from(f"192.0.2.{n}").first_frame() for n in range(100, 105)]
    with operator.program() as program, ThreadPoolExecutor() as pool:
        sending = pool.submit(passing_rates, program, frames, 200, 1.5)
        time.sleep(0.5)
        view, text = operator.top(), operator.agent.command("top").stdout
        sending.result()
    shard = set(operator.route(loud))
    first, second, *_ = view["tenants"]
    assert (first["tenant"], first["listed"], set(first["shard"])) == ("acme", True, shard)
    packets = first["packets_per_second"]
    assert packets == approx(10 * second["packets_per_second"], rel=0.1)
    assert first["connections_per_second"] == approx(packets / 10, rel=0.1)
    assert first["bytes_per_second"] == approx(packets * len(frames[0]), rel=0.01)
    assert view["backends"][0]["name"] in shard
    assert re.match(rf"web +acme .* {' '.join(first['shard'])}$", text.splitlines()[1])
    assert re.search(r"^web +b\d .* #{40}$", text, re.MULTILINE)


def test_keys_from_packets_stay_text(operator):
    operator.run(config({"cache": keyed("memcached"), "dns": keyed("dns", 53)}) | METRICS)
    asker = flow_from("192.0.2.1")._replace(port=53)
    frames = [cache_get(HOSTILE)] * 3
    frames += [frame_of(asker, query([b"www", b'A\n"\x1b\xff', b"com"]))] * 2
    frames += [frame_of(asker._replace(source_port=port), b"?") for port in range(1, 5)]
    picks(operator, frames * 50)
    metrics, view = operator.metrics(), operator.top()
    zone = r"a\010\"\027\255.com"
    assert [tenant["tenant"] for tenant in view["tenants"]] == ["(no key)", ESCAPED, zone]
    text = operator.agent.command("top").stdout
    assert ESCAPED in text and zone in text and re.fullmatch("[ -~\n]*", text)
    for service, name in (("cache", ESCAPED), ("dns", zone)):
        label = name.replace("\\", "\\\\").replace('"', '\\"')
        assert metrics[
            f'riffle_top_tenant_bytes_per_second{{service="{service}",tenant="{label}"}}'
        ]


def test_the_live_view_fits_its_terminal_and_follows_the_traffic(operator):
    def next_screen():
        shown = b""
        while not shown.endswith(b"\x1b[?7h"):
            shown += os.read(terminal, 1)
        return re.sub(r"\x1b\[(H|2J|\?7[lh])", "", shown.decode("ascii")).splitlines()

    operator.run(config({"cache": keyed("memcached")}))
    terminal, device = pty.openpty()
    termios.tcsetwinsize(terminal, (12, 120))
    words = [RIFFLE, "top", "--state-dir", operator.agent.state_dir]
    with subprocess.Popen(words, stdout=device) as top:
        os.close(device)
        try:
            next_screen()
            picks(operator, [cache_get(HOSTILE * 15)] * 99)
            picks(operator, [cache_get(b"k%d" % n) for n in range(30)])
            lines = next_screen()
        finally:
            top.send_signal(signal.SIGINT)
    os.close(terminal)
    assert len(lines) < 12 and all(line.isprintable() and len(line) <= 120 for line in lines)
    assert ESCAPED in lines[1] and "..." in lines[1]
    assert lines[-1] == "and 13 less busy"


def test_it_follows_a_reload_and_forgets_what_no_agent_saw(operator):
    operator.run(config({"a": keyed("source", 81), "web": keyed("source")}))
    operator.route([flow_from("192.0.2.1")] * 100)
    assert names(operator, "--service", "a") == []
    operator.reload(config({"web": keyed("source", tenants={"acme": "192.0.2.1"})}))
    operator.route([flow_from("192.0.2.1")] * 100)
    assert names(operator) == ["acme"]

    operator.agent.process.kill()
    with operator.program() as program:
        Crowd(10_000_000).send(program, 0.2)
    operator.agent.start()
    assert names(operator) == []
    operator.route([flow_from("192.0.2.2")] * 10)
    assert names(operator) == ["192.0.2.2"]
