# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""What every Python test shares: the rig package from scripts/, and rigs that clean up."""

import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

from rig import Rig, interrupt_on_termination


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_modules: needs kernel modules; see scripts/vm")
    interrupt_on_termination()


def new_rig():
    if os.geteuid():
        pytest.skip("network namespaces need root")
    with Rig() as made:
        yield made


rig = pytest.fixture(new_rig, name="rig")
module_rig = pytest.fixture(new_rig, name="module_rig", scope="module")
