#!/usr/bin/env python3
"""Answers every GET with a redirect to the same path below a base URL. It prints its port.

redirect.py HOST BASE
"""

import sys
from http.server import BaseHTTPRequestHandler

from web import WebServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302)
        self.send_header("Location", sys.argv[2] + self.path)
        self.end_headers()


server = WebServer((sys.argv[1], 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
