#!/usr/bin/env python3
"""A container registry with one image, `box`, which holds a static busybox. It prints its port.

images.py ADDRESS CERTIFICATE KEY
"""

import gzip
import hashlib
import io
import json
import platform
import ssl
import sys
import tarfile
from http.server import BaseHTTPRequestHandler

from web import WebServer

OCI = "application/vnd.oci.image."
FILES = {}


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def blob(kind, content):
    FILES[f"/v2/box/blobs/{digest(content)}"] = content
    return {"mediaType": OCI + kind, "digest": digest(content), "size": len(content)}


def make_image():
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.add("/bin/busybox", "busybox")
        # Real images have files of other owners.
        page = tarfile.TarInfo("www/index.html")
        page.uid, page.size = 33, len(b"from the image\n")
        archive.addfile(page, io.BytesIO(b"from the image\n"))
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Entrypoint": ["/busybox"]},
        "rootfs": {"type": "layers", "diff_ids": [digest(layer.getvalue())]},
    }
    manifest = {
        "schemaVersion": 2,
        "config": blob("config.v1+json", json.dumps(config).encode()),
        "layers": [blob("layer.v1.tar+gzip", gzip.compress(layer.getvalue(), 1))],
    }
    FILES["/v2/box/manifests/latest"] = json.dumps(manifest).encode()
    FILES["/v2/"] = b"{}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = FILES.get(self.path, b"")
        self.send_response(200 if content else 404)
        self.send_header("Content-Type", OCI + "manifest.v1+json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


make_image()
server = WebServer((sys.argv[1], 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(*sys.argv[2:])
server.socket = context.wrap_socket(
    server.socket, server_side=True, do_handshake_on_connect=False
)
print(server.server_port, flush=True)
server.serve_forever()
