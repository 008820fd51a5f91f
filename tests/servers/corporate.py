#!/usr/bin/env python3
"""A company's proxy: corporate.py HOST USER:PASSWORD. After the port, it prints each request line.

It alone knows the names under .corp, which lead to allowed.test. For broken.corp it has an
error page that quotes the request. It speaks SOCKS5 too, by name and with a login.
"""

import base64
import socket
import sys
import threading
from urllib.parse import urlsplit

LOGIN = b"Proxy-Authorization: Basic " + base64.b64encode(sys.argv[2].encode())


def copy(source, sink):
    try:
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def serve_socks(client):
    def take(count):
        return client.recv(count, socket.MSG_WAITALL)

    def counted():
        return take(take(1)[0])

    take(1)
    if 2 not in counted():
        return client.sendall(b"\5\xff")
    client.sendall(b"\5\2")
    take(1)
    if counted() + b":" + counted() != sys.argv[2].encode():
        return client.sendall(b"\1\1")
    client.sendall(b"\1\0")
    host = counted().decode() if take(4)[3] == 3 else socket.inet_ntoa(take(4))
    port = int.from_bytes(take(2), "big")
    print(f"SOCKS {host}:{port}", flush=True)
    if host == "broken.corp":
        return client.sendall(b"\5\4\0\1" + bytes(6))
    server = socket.create_connection(("allowed.test", port))
    client.sendall(b"\5\0\0\3\4corp\0\0")
    threading.Thread(target=copy, args=(client, server), daemon=True).start()
    copy(server, client)


def serve(client):
    if client.recv(1, socket.MSG_PEEK) == b"\5":
        return serve_socks(client)
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
        head += byte
    first, *fields = head.split(b"\r\n")
    print(first.decode(), flush=True)
    if LOGIN not in fields:
        client.sendall(b"HTTP/1.1 407 Who are you\r\n\r\nYou said: " + head)
        return client.close()
    fields.remove(LOGIN)
    method, target, _ = first.decode().split()
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    if url.hostname == "broken.corp":
        client.sendall(b"HTTP/1.1 503 Sorry\r\n\r\nYou said: " + head)
        return client.close()
    host = "allowed.test" if url.hostname.endswith(".corp") else url.hostname
    server = socket.create_connection((host, url.port))
    if method == "CONNECT":
        client.sendall(b"HTTP/1.0 200 Go ahead\r\n\r\n")
    else:
        line = f"{method} {url.path} HTTP/1.1".encode()
        server.sendall(b"\r\n".join([line, b"Connection: close", *fields]))
    threading.Thread(target=copy, args=(client, server), daemon=True).start()
    copy(server, client)


listener = socket.create_server((sys.argv[1], 0))
print(listener.getsockname()[1], flush=True)
while True:
    threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()
