#!/usr/bin/env python3
"""A raw client of the proxy. The arguments are steps, each a method of Wire and its operands.

Texts take Python's escapes. What arrives is printed, with unprintable bytes as <DECIMAL> and
without CRs. A reset prints "[reset]". tests/e2e/network.bash has assertions on this output.
"""

import hashlib
import os
import socket
import ssl
import struct
import sys
import time
from pathlib import Path

PROXY = ("127.0.0.1", int(os.environ["http_proxy"].rsplit(":", 1)[1]))


def unescape(text):
    return text.encode().decode("unicode_escape").encode("latin-1")


def show(data):
    print(
        "".join(
            chr(b) if 32 <= b < 127 or b == 10 else f"<{b}>" for b in data if b != 13
        ),
        end="",
        flush=True,
    )


class Wire:
    def __init__(self):
        self.earlier = []
        self.queued = b""
        self.socket = socket.create_connection(PROXY, timeout=45)

    def new_connection(self):
        """Leaves the connection open, and starts another."""
        self.earlier.append(self.socket)
        self.socket = socket.create_connection(PROXY, timeout=45)

    def close_earlier(self):
        """Closes the connections that new_connection left open."""
        while self.earlier:
            self.earlier.pop().close()

    def send_with_next(self, text):
        """Holds bytes back, to go in one packet with the next that are sent."""
        self.queued += unescape(text)

    def write(self, data):
        self.socket.sendall(self.queued + data)
        self.queued = b""

    def send(self, text):
        self.write(unescape(text))

    def send_filler(self, count):
        """Sends that many bytes of "x"."""
        self.write(b"x" * int(count))

    def read_until(self, text):
        """Prints what arrives, up to and including the text."""
        got = b""
        while not got.endswith(unescape(text)) and (byte := self.socket.recv(1)):
            got += byte
        show(got)

    def read_to_end(self):
        """Prints what arrives, then "[end]" when the peer closes cleanly."""
        while data := self.socket.recv(65536):
            show(data)
        print("[end]")

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def connect(self, authority):
        """Sends an HTTP CONNECT for HOST:PORT, and prints the head of the response."""
        self.send(f"CONNECT {authority} HTTP/1.1\r\n\r\n")
        self.read_until("\r\n\r\n")

    def socks_connect(self, host, port):
        """Sends a SOCKS5 CONNECT, and prints "socks" and the reply code."""
        name = unescape(host)
        self.write(
            b"\5\1\0\5\1\0\3%c%s" % (len(name), name) + struct.pack("!H", int(port))
        )
        with self.socket.makefile("rb", buffering=0) as stream:
            reply = b"".join(stream.read(1) for _ in range(12))
        print(f"socks {reply[3]}")

    def send_client_hello(self, name, record_size):
        """Sends a real ClientHello, in records of that size. Prints its length."""
        out = ssl.MemoryBIO()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.wrap_bio(ssl.MemoryBIO(), out, server_hostname=name).do_handshake()
        except ssl.SSLWantReadError:
            message, size = out.read()[5:], int(record_size)
        parts = [message[at : at + size] for at in range(0, len(message), size)]
        records = b"".join(b"\x16\3\1" + struct.pack("!H", len(p)) + p for p in parts)
        print(f"hello {len(records)}")
        self.write(records)

    def start_tls(self, name):
        """Makes a TLS handshake that verifies the name. Later steps go through it."""
        context = ssl.create_default_context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        self.socket = context.wrap_socket(self.socket, server_hostname=name)

    def send_websocket(self, first_byte, text):
        """Sends a short WebSocket frame, under a mask that swaps the case of letters."""
        masked = bytes(b ^ 32 for b in unescape(text))
        self.write(bytes([int(first_byte, 16), 128 | len(masked)]) + b"    " + masked)

    def read_sha256(self, count):
        """Reads that many bytes, and prints their SHA-256."""
        digest, left = hashlib.sha256(), int(count)
        while left and (data := self.socket.recv(min(left, 1 << 20))):
            digest.update(data)
            left -= len(data)
        print(digest.hexdigest())

    def touch(self, path):
        Path(path).touch()

    def wait_for_file(self, path):
        while not os.path.exists(path):
            time.sleep(0.01)


def main(words):
    wire = Wire()
    try:
        while words:
            step = getattr(wire, words[0])
            count = step.__code__.co_argcount - 1
            step(*words[1 : 1 + count])
            words = words[1 + count :]
    except (ConnectionResetError, BrokenPipeError):
        print("[reset]")


main(sys.argv[1:])
