#!/usr/bin/env python3
"""Speaks first, reads to the end of its input, and only then says and prints how much that was.

With a second address, it holds the same port there too, with a queue so full that dials hang.
"""

import socket
import sys
import threading


def count(client):
    total = 0
    with client:
        try:
            client.sendall(b"welcome\n")
            while data := client.recv(1 << 20):
                total += len(data)
            client.sendall(b"counted %d\n" % total)
        except OSError:
            pass
    print(f"counted {total}", flush=True)


listener = socket.create_server((sys.argv[1], 0), backlog=1024)
port = listener.getsockname()[1]
if len(sys.argv) > 2:
    clogged = socket.create_server((sys.argv[2], port), backlog=0)
    filler = socket.create_connection((sys.argv[2], port))
print(port, flush=True)
while True:
    threading.Thread(target=count, args=(listener.accept()[0],), daemon=True).start()
