"""A web server that answers "hello", and for /forever then keeps the connection open."""

from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from web import WebServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhello\n")
        if self.path == "/forever":
            with suppress(ConnectionResetError):
                self.rfile.read()


server = WebServer(("192.0.2.10", 0), Handler)
print(server.server_address[1], flush=True)
server.serve_forever()
