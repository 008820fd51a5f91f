"""flood.py names|ports|syns COUNT: floods the transparent network, and counts each outcome."""

import collections
import socket
import struct
import sys

kind, count = sys.argv[1], int(sys.argv[2])
outcomes = collections.Counter()


def look_up(number):
    try:
        socket.gethostbyname(f"name-{number}.flood.test")
        return "resolved"
    except OSError:
        return "refused"


def connect(number):
    try:
        with socket.create_connection((address, 1000 + number), timeout=20) as client:
            client.sendall(b"hello\n")
            return "answered" if client.recv(1) else "closed"
    except ConnectionError:
        return "refused"


def send_syn(number):
    with socket.socket() as client:
        client.setblocking(False)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.connect_ex((address, 1000 + number % 60000))
    return "sent"


address = socket.gethostbyname("denied.test")
for number in range(count):
    outcomes[{"names": look_up, "ports": connect, "syns": send_syn}[kind](number)] += 1
print(
    kind, *(f"{name}={total}" for name, total in sorted(outcomes.items())), flush=True
)
