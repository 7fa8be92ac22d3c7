# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Measures health checks: how many a fleet takes, and how soon a verdict steers packets."""

import os
import socket
import time
from pathlib import Path
from statistics import median

from scapy.layers.inet import TCP

from program import Action, Program
from rig import Host, RigError
from table import print_row
from testbed import agent_and_fleet, start_fully
from workloads import (
    BACKENDS_IPV4,
    PROBE_WORKLOADS,
    SERVICE_IPV4,
    VERDICT_WORKLOADS,
    Services,
    frame,
    service,
)

HEALTH_WORKLOADS = [*PROBE_WORKLOADS, *VERDICT_WORKLOADS]
PROBING_S = 20
VERDICTS = 200
WATCHED_PORT = 8080
WATCHED = service(
    f"tcp://{SERVICE_IPV4}:{WATCHED_PORT}",
    backends=BACKENDS_IPV4[:1],
    shard_size=1,
    when_shard_down="drop",
    check={
        "expect": "+",
        "interval": "20ms",
        "timeout": "1m",
        "rise": 1,
        "fall": 1,
        "damping": "0s",
    },
)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def connections_opened(host: Host) -> int:
    return int(host.run("nstat", "-asz", "TcpActiveOpens").stdout.split()[-2])


def probe_cells(services: Services) -> list[str]:
    with agent_and_fleet(services) as (agent, _):
        start_fully(agent)
        probes, cpu_s = connections_opened(agent.host), cpu_seconds(agent.process.pid)
        time.sleep(PROBING_S)
        probes = connections_opened(agent.host) - probes
        cpu_s = cpu_seconds(agent.process.pid) - cpu_s
        failures = agent.process.log.count("is down")
    return [f"{probes / PROBING_S:.0f}", str(failures), f"{100 * cpu_s / PROBING_S:.0f}"]


def time_verdict(listener: socket.socket, program: Program, passes: bool) -> float:
    """Milliseconds from the backend's reply until the program treats a SYN otherwise."""
    syn = frame(SERVICE_IPV4, TCP(dport=WATCHED_PORT, flags="S"))
    with listener.accept()[0] as probe:
        began = time.monotonic()
        probe.sendall(b"+" if passes else b"-")
    while program.run(syn)[0] != (Action.TX if passes else Action.DROP):
        if time.monotonic() > began + 10:
            raise RigError("a verdict never reached the program")
        time.sleep(0.0001)
    return 1000 * (time.monotonic() - began)


def verdict_cells(services: Services) -> list[str]:
    with agent_and_fleet({**services, "watched": WATCHED}) as (agent, fleet):
        with fleet.entered():
            listener = socket.create_server(("", WATCHED_PORT))
        with listener:
            listener.settimeout(10)
            agent.spawn()
            with listener.accept()[0] as first:
                first.sendall(b"+")
            for name, each in services.items():
                agent.wait_for_serving(name, each["backends"])
            with Program(agent.status()["program_id"]) as program:
                times = sorted(
                    time_verdict(listener, program, bool(n % 2)) for n in range(VERDICTS)
                )
    return [f"{ms:.1f}" for ms in (median(times), times[VERDICTS * 99 // 100 - 1], times[-1])]


def report_health(wanted: list[str]) -> None:
    if names := [name for name in wanted if name in PROBE_WORKLOADS]:
        print(f"\n2,048 healthy backends, from the start and for {PROBING_S} s more")
        print_row("workload", "probes a second", "false failures", "% of a CPU")
        for name in names:
            print_row(name, *probe_cells(PROBE_WORKLOADS[name]))
    if names := [name for name in wanted if name in VERDICT_WORKLOADS]:
        print(f"\nFrom a backend's reply until packets follow the verdict, {VERDICTS} times")
        print_row("workload", "median ms", "99th centile ms", "slowest ms")
        for name in names:
            print_row(name, *verdict_cells(VERDICT_WORKLOADS[name]))
