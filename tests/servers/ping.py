#!/usr/bin/env python3
"""The client of sink.py, with the same arguments. It uses no proxy, and prints the answer."""

import socket
import sys


def ping(kind, where, port=None):
    if kind == "unix":
        client = socket.socket(socket.AF_UNIX)
        address = "\0" + where[1:] if where.startswith("@") else where
    else:
        family = socket.AF_INET6 if ":" in where else socket.AF_INET
        client = socket.socket(
            family, socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM
        )
        address = (where, int(port))
    client.settimeout(10)
    client.connect(address)
    if kind == "udp":
        client.send(b"ping")
    return client.recv(100).decode().strip()


if __name__ == "__main__":
    try:
        answer = ping(*sys.argv[1:])
    except OSError as problem:
        sys.exit(f"failed: {problem.strerror or problem}")
    print(answer)
    sys.exit(answer != "pong")
