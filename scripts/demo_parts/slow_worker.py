# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""A UDP service that answers so many requests a second, and loses what its queue cannot hold."""

import socket
import sys
import time

QUEUE_BYTES = 50_000  # Linux doubles it, and that holds about 120 requests


def main(address: str, per_second: int) -> None:
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, QUEUE_BYTES)
    server.bind((address, 80))
    free_at = 0.0
    while True:
        request, client = server.recvfrom(100)
        server.sendto(request, client)
        now = time.monotonic()
        # A late wake-up is made up for, so that the capacity holds on a busy machine.
        free_at = max(free_at, now - 0.002) + 1 / per_second
        time.sleep(max(0, free_at - now))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
