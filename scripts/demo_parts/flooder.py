# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""One tenant that sends requests from many ports at a set rate, for a set time."""

import socket
import sys
import time

PORTS = 500


def main(source: str, service: str, per_second: int, seconds: int) -> None:
    senders = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(PORTS)]
    for sender in senders:
        sender.bind((source, 0))
    print("flooding", flush=True)
    began, sent = time.monotonic(), 0
    while (elapsed_s := time.monotonic() - began) < seconds:
        if sent > elapsed_s * per_second:
            time.sleep(0.001)
        else:
            senders[sent % PORTS].sendto(b"more", (service, 80))
            sent += 1


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
