#!/usr/bin/env python3
"""A web server for the proxy's tests. After the port, it prints every request's head and body.

/bytes/N    N bytes, each block of 64 KiB filled with its number
/chunks     a chunked response, with a trailer
/events     an event, and a second once the file named by the query exists
/mirror     the request's head, as a header and, a byte a chunk, as the body
/poll       nothing until the client leaves, and then "gone"
/raw        the query, percent-decoded, as the whole response
/redirect   a 302 to the query
/socket     an upgrade, after which it prints and repeats what it gets
any other   "METHOD PATH LENGTH SHA-256" of the request
"""

import argparse
import hashlib
import os
import socket
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote_to_bytes

from web import WebServer

BLOCK = 65536


def note(data):
    os.write(sys.stdout.fileno(), data + b"\n")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def pieces(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        left = int(self.headers.get("Content-Length", 0))
        while left and (piece := self.rfile.read1(min(left, BLOCK))):
            left -= len(piece)
            yield piece

    def begin(self, status, **fields):
        self.send_response(status)
        for name, value in fields.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def serve_bytes(self, size, _):
        self.begin(200, Content_Length=size)
        for at in range(0, int(size), BLOCK):
            self.wfile.write(bytes([at // BLOCK % 251]) * min(BLOCK, int(size) - at))

    def serve_chunks(self, *_):
        self.begin(200, Transfer_Encoding="chunked")
        self.wfile.write(b"4;x=y\r\none \r\n4\r\ntwo\n\r\n0\r\nLast: word\r\n\r\n")

    def serve_events(self, _, path):
        self.begin(200, Transfer_Encoding="chunked", Content_Type="text/event-stream")
        self.chunk(b"data: first\n\n")
        while not os.path.exists(path):
            time.sleep(0.01)
        self.chunk(b"data: second\n\n")
        self.chunk(b"")

    def serve_mirror(self, *_):
        head = " | ".join(f"{name}: {value}" for name, value in self.headers.items())
        self.begin(200, Transfer_Encoding="chunked", X_Mirror=head)
        for byte in head.encode():
            self.chunk(bytes([byte]))
            time.sleep(0.0002)
        self.chunk(b"")

    def serve_poll(self, *_):
        self.rfile.read()
        self.begin(200, Content_Length=4)
        self.wfile.write(b"gone")

    def serve_raw(self, _, response):
        self.wfile.write(unquote_to_bytes(response))
        self.close_connection = True

    def serve_redirect(self, _, location):
        self.begin(302, Location=location, Content_Length=0)

    def serve_socket(self, *_):
        self.begin(101, Connection="Upgrade", Upgrade=self.headers.get("Upgrade"))
        while data := self.rfile.read1():
            note(data)
            self.wfile.write(data)
        self.close_connection = True

    def serve(self):
        note(f"{self.requestline}\n{self.headers}".encode())
        digest, length = hashlib.sha256(), 0
        for piece in self.pieces():
            digest.update(piece)
            length += len(piece)
            if length < 16 * BLOCK:
                note(piece)
        path, _, query = self.path.partition("?")
        route, _, rest = path[1:].partition("/")
        if special := getattr(self, f"serve_{route}", None):
            return special(rest, query)
        text = f"{self.command} {path} {length} {digest.hexdigest()}\n".encode()
        self.begin(200, Content_Length=len(text))
        if self.command != "HEAD":
            self.wfile.write(text)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve


class Server(WebServer):
    request_queue_size = 1024

    def handle_error(self, *_):
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host")
    parser.add_argument("--tls", metavar="PEM", help="a key and its certificate")
    args = parser.parse_args()
    Server.address_family = socket.AF_INET6 if ":" in args.host else socket.AF_INET
    server = Server((args.host, 0), Handler)
    if args.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(args.tls)
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    print(server.socket.getsockname()[1], flush=True)
    server.serve_forever()


main()
