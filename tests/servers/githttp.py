#!/usr/bin/env python3
"""git's own http-backend behind an HTTP server, with a small LFS server beside it.

Prints its port, then a line for each request: "METHOD PATH user=NAME", with "-" for no user.
"""

import argparse
import base64
import json
import os
import re
import ssl
import subprocess
import tempfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from web import WebServer

LFS_TYPE = "application/vnd.git-lfs+json"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def read_body(self, spool):
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            spool.write(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        else:
            while size := int(self.rfile.readline(), 16):
                spool.write(self.rfile.read(size))
                self.rfile.readline()
            self.rfile.readline()
        spool.seek(0)

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def user(self):
        if self.headers.get("Authorization") == f"Bearer {options.lfs_token}":
            return "token"
        for pair in options.auth:
            expected = "Basic " + base64.b64encode(pair.encode()).decode()
            if self.headers.get("Authorization") == expected:
                return pair.partition(":")[0]
        return None

    def serve(self):
        user = self.user()
        print(self.command, self.path, f"user={user or '-'}", flush=True)
        with tempfile.TemporaryFile() as body:
            self.read_body(body)
            if options.auth and not user:
                self.answer(401, headers=[("WWW-Authenticate", 'Basic realm="git"')])
            elif lfs := re.fullmatch(r"(.*/info/lfs)/objects/(\w+)", self.path):
                self.serve_lfs(*lfs.groups(), body)
            elif "/info/lfs/" in self.path:
                self.answer(404, b"{}", [("Content-Type", LFS_TYPE)])
            else:
                self.serve_git(user, body)

    do_GET = do_POST = do_PUT = serve

    def serve_lfs(self, base, name, body):
        stored = Path(options.root, f"lfs-{name}")
        if name == "batch":
            self.serve_batch(base, json.load(body))
        elif self.command == "PUT":
            stored.write_bytes(body.read())
            self.answer(200)
        else:
            self.answer(200, stored.read_bytes())

    def serve_batch(self, base, batch):
        """Repeats the client's Authorization in each action, as real servers do."""
        origin = f"{'https' if options.cert else 'http'}://{self.headers['Host']}"
        for item in batch["objects"]:
            action = {
                "href": f"{origin}{base}/objects/{item['oid']}",
                "header": {"Authorization": self.headers.get("Authorization", "")},
            }
            if options.lfs_token:
                action["href"] = f"{origin}/store/info/lfs/objects/{item['oid']}"
                action["header"]["Authorization"] = f"Bearer {options.lfs_token}"
            item["actions"] = {batch["operation"]: action}
        reply = json.dumps({"objects": batch["objects"]}).encode()
        self.answer(200, reply, [("Content-Type", LFS_TYPE)])

    def serve_git(self, user, body):
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": options.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": user or "anonymous",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        backend = subprocess.run(
            ["git", "http-backend"],
            stdin=body,
            stdout=subprocess.PIPE,
            env=env,
            check=False,
        )
        head, _, content = backend.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        headers.pop("Content-Length", None)
        self.answer(int(headers.pop("Status", "200")[:3]), content, headers.items())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("root", help="the directory that holds the bare repositories")
parser.add_argument("--address", default="192.0.2.10")
parser.add_argument("--port", type=int, default=0)
parser.add_argument("--cert", help="serve TLS with this PEM certificate")
parser.add_argument("--key", help="its key, if that is in a file of its own")
parser.add_argument("--auth", action="append", default=[], metavar="USER:PASSWORD")
parser.add_argument("--lfs-token", help="what a batch answer gives for each transfer")
options = parser.parse_args()

server = WebServer((options.address, options.port), Handler)
if options.cert:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(options.cert, options.key)
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
print(server.server_port, flush=True)
server.serve_forever()
