# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Commands that need no root and no kernel."""

import json
import subprocess

import pytest

from rig.agent import RIFFLE


class CommandLine:
    """Runs riffle in a folder of its own, so that messages name files as users see them."""

    def __init__(self, directory):
        self.directory = directory

    def write(self, content, name="riffle.yaml"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=2)
        (self.directory / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )

    def run(self, *words, stdin="", status=0):
        result = subprocess.run(
            [RIFFLE, *map(str, words)],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=self.directory,
            check=False,
        )
        assert result.returncode == status, result.stderr
        return result

    def report(self, command, *words, stdin=""):
        result = self.run(command, "-c", "riffle.yaml", "--json", *words, stdin=stdin)
        return json.loads(result.stdout)

    def refusal(self, content):
        self.write(content)
        return self.run("check", "-c", "riffle.yaml", status=1).stderr.rstrip("\n")


@pytest.fixture
def riffle(tmp_path):
    return CommandLine(tmp_path)
