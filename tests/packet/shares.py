# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Judging whether a random spread is as even as it should be."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from math import inf, sqrt
from typing import TypeVar

ROWS = 65536
DEVIATIONS = 4  # chance alone passes this once in 15,000 times
T = TypeVar("T", bound=Hashable)


def assert_shares(picks: Iterable[T], weights: Mapping[T, float], rows: float = inf) -> None:
    """Give `rows` when the picks sample rows, which are themselves a sample."""
    counts = Counter(picks)
    assert set(counts) == set(weights), f"picked {counts}, not {list(weights)}"
    for name, weight in weights.items():
        wanted, got = weight / sum(weights.values()), counts[name] / counts.total()
        deviation = sqrt(wanted * (1 - wanted) * (1 / counts.total() + 1 / rows))
        assert abs(got - wanted) <= DEVIATIONS * deviation, f"{name}: {got:.2%}, not {wanted:.2%}"


def assert_even(picks: Iterable[T], among: Iterable[T], rows: float = inf) -> None:
    assert_shares(picks, dict.fromkeys(among, 1), rows)
