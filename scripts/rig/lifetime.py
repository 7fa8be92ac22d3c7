# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""A rig owns its hosts and files, and removes them however the program ends, short of SIGKILL."""

import shutil
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from rig.host import Host

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt_once(*_: object) -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def interrupt_on_termination() -> None:
    """Makes SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that rigs are removed."""
    for number in ENDING_SIGNALS:
        signal.signal(number, _interrupt_once)


class Rig:
    """A context manager. Namespaces carry its unique name, so several rigs can run at once."""

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="riffle-"))
        self.name = self.directory.name
        self._removals = ExitStack()
        self._removals.callback(shutil.rmtree, self.directory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A Ctrl-C now waits until the work is done.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
        try:
            self._removals.close()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def host(self, name: str) -> Host:
        host = Host(name, f"{self.name}-{name}", self.directory / name)
        self._removals.callback(host.remove)
        host.create()
        return host
