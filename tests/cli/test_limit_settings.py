# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Limits that are accepted, and the messages for those that are not."""

import pytest

from fleets import config, service


def limited(limit, **settings):
    return config(service(4, shard_size=2, limit=limit, **settings))


@pytest.mark.parametrize(
    "limit", ["none", {"pps": 1}, {"pps": "1.5M", "bps": "400G", "cps": "none"}, {"bps": "8k"}]
)
def test_good_limits_are_accepted(riffle, limit):
    riffle.write(limited(limit))
    riffle.run("check", "-c", "riffle.yaml")


@pytest.mark.parametrize("rate", ["0", "-5", "1.500", "1,000", "1e3", "10m", "2G", "k", ".", "5/s"])
def test_a_bad_rate_is_refused_with_its_place_and_an_example(riffle, rate):
    message = riffle.refusal(limited({"pps": rate}))
    assert "riffle.yaml:" in message
    assert f'pps is "{rate}"; it must be a rate from 1 to 1G, such as 50000 or 1.5M' in message


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"bps": 100}, "from 8000 to 400G"),
        ({"qps": 100}, '"qps"'),
        ({"pps": [1, 2]}, "pps"),
        (1000, "such as { pps: 50k }"),
    ],
)
def test_a_bad_limit_is_refused(riffle, limit, words):
    assert words in riffle.refusal(limited(limit))


@pytest.mark.parametrize(
    ("row", "words"), [("b,192.0.2.2,fast", 'cps is "fast"'), ("a,192.0.2.2,6", "different limit")]
)
def test_a_bad_limit_in_a_file_is_refused_with_its_line(riffle, row, words):
    riffle.write(f"name,match,cps\na,192.0.2.1,5\n{row}\n", "t.csv")
    message = riffle.refusal(limited("none", tenants_file="t.csv"))
    assert "t.csv:3" in message and words in message


@pytest.mark.parametrize("count", ["0", "1001", "x"])
def test_top_refuses_a_bad_count(riffle, count):
    assert "from 1 to 1000" in riffle.run("top", "--count", count, status=2).stderr
