#!/usr/bin/env python3
"""Listens on one address, and answers "pong" to whatever arrives.

    sink.py tcp|udp HOST PORT
    sink.py unix PATH        (a leading @ makes it abstract)

Prints its port (0 for a unix socket), then "arrived" for each connection or datagram.
"""

import socket
import sys


def listen(kind, where, port="0"):
    if kind == "unix":
        server = socket.socket(socket.AF_UNIX)
        server.bind("\0" + where[1:] if where.startswith("@") else where)
        return server, 0
    family = socket.AF_INET6 if ":" in where else socket.AF_INET
    server = socket.socket(
        family, socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM
    )
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.bind((where, int(port)))
    return server, server.getsockname()[1]


def main():
    server, port = listen(*sys.argv[1:])
    if server.type == socket.SOCK_STREAM:
        server.listen()
    print(port, flush=True)
    while True:
        if server.type == socket.SOCK_DGRAM:
            peer = server.recvfrom(100)[1]
            print("arrived", flush=True)
            server.sendto(b"pong\n", peer)
        else:
            with server.accept()[0] as client:
                print("arrived", flush=True)
                client.sendall(b"pong\n")


if __name__ == "__main__":
    main()
