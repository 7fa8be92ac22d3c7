# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""A web service that splits a bill. It has a bug: splitting it among nobody ends the process."""

import socket

BILL = 120


def answer(connection: socket.socket) -> None:
    request = connection.recv(1024).split()
    if request:  # a health check sends nothing
        people = int(request[1].removeprefix(b"/split/"))
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n%d each\n" % (BILL // people))


def main() -> None:
    listener = socket.create_server(("", 80))
    while True:
        connection, _ = listener.accept()
        with connection:
            try:
                answer(connection)
            except ConnectionError:
                continue


if __name__ == "__main__":
    main()
