# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""How the other tenants fare while one floods. The demo shows the same experiment."""

from contextlib import closing

from demo_parts.flood import LAYOUTS as FLOOD_WORKLOADS
from demo_parts.flood import floods
from rig import RigError
from table import print_row

__all__ = ["FLOOD_WORKLOADS", "report_floods"]

SECONDS = 10
SUCCESS_WITH_LIMITS = 0.999


def report_floods(names: list[str]) -> None:
    print(f"\nThe other tenants' requests while one tenant floods for {SECONDS} s")
    print_row("workload", "requests", "answered", "median ms", "99th pct ms")
    with closing(floods([FLOOD_WORKLOADS[name] for name in names], SECONDS)) as results:
        for name, (layout, service) in zip(names, results, strict=True):
            latencies = (f"{service.percentile_ms(percent):.1f}" for percent in (50, 99))
            print_row(name, str(service.requests), f"{service.success:.2%}", *latencies)
            if "limit" in layout.settings and service.success < SUCCESS_WITH_LIMITS:
                raise RigError(f"with limits, under {SUCCESS_WITH_LIMITS:.1%} were answered")
