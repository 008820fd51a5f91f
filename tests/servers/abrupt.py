"""A server that does not follow a conversation to its end. Usage: abrupt.py HOST MANNER

reset   resets the connection before either side has spoken, once the file "connected" exists
cut     sends 3 MB of a response that has no length, and resets once they are delivered
early   answers 202 before it reads the body, and prints how long that was
leave   answers 202, and closes without reading the body
"""

import fcntl
import os
import socket
import struct
import sys
import termios
import time

ACCEPTED = b"HTTP/1.1 202 Accepted\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"


def read_head(stream):
    while stream.readline().strip():
        pass


def reset_once_delivered(client):
    while fcntl.ioctl(client, termios.TIOCOUTQ, bytes(4)) != bytes(4):
        time.sleep(0.01)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def reset(client):
    while not os.path.exists("connected"):
        time.sleep(0.01)
    reset_once_delivered(client)


def cut(client):
    with client.makefile("rb") as stream:
        read_head(stream)
    client.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * 3000000)
    reset_once_delivered(client)


def early(client):
    with client.makefile("rb") as stream:
        read_head(stream)
        client.sendall(ACCEPTED)
        print("received", len(stream.read()), flush=True)


def leave(client):
    with client.makefile("rb") as stream:
        read_head(stream)
    client.sendall(ACCEPTED)


manner = {"reset": reset, "cut": cut, "early": early, "leave": leave}[sys.argv[2]]
listener = socket.create_server((sys.argv[1], 0))
print(listener.getsockname()[1], flush=True)
while True:
    with listener.accept()[0] as accepted:
        manner(accepted)
