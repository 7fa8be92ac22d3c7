# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Packet tests run the program that the real agent attached, one frame at a time."""

import pytest

from balancer import Balancer
from changes import Operator
from cluster import Cluster
from flows import FlowMaker


@pytest.fixture
def balancer(rig):
    return Balancer(rig)


@pytest.fixture
def operator(rig):
    made = Operator(rig)
    yield made
    assert not made.agent.process.running or made.agent.process.stop() == 0, made.agent.process.log


@pytest.fixture
def maker(request):
    """Seeded by the test's name."""
    return FlowMaker(request.node.name)


@pytest.fixture
def cluster(rig):
    made = Cluster(rig)
    yield made
    made.stop()
