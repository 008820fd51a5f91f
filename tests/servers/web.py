"""The HTTP server that the others are made from."""

from http.server import ThreadingHTTPServer
from socketserver import TCPServer


class WebServer(ThreadingHTTPServer):
    def server_bind(self):
        # HTTPServer's own looks this machine's name up, which on some Macs takes 35 seconds.
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.server_address[:2]
