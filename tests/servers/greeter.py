"""Answers on one loopback port, by TCP and UDP, and on a unix socket. Usage: greeter.py SOCKET"""

import os
import select
import socket
import sys

tcp = socket.create_server(("127.0.0.1", 0))
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(tcp.getsockname())
unix = socket.socket(socket.AF_UNIX)
unix.bind(os.path.relpath(sys.argv[1]))
unix.listen()
print(tcp.getsockname()[1], flush=True)

while True:
    for ready in select.select([tcp, udp, unix], [], [])[0]:
        if ready is udp:
            udp.sendto(*udp.recvfrom(64))
        else:
            with ready.accept()[0] as peer:
                if ready is tcp:
                    peer.sendall(b"hello\n")
