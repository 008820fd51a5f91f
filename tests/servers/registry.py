#!/usr/bin/env python3
"""A package registry that holds one package, `greet` 1.0.0, for each of five ecosystems.

They are below /npm/, /cargo/, /go/, /pypi/ and /maven/. After the port, it prints a line for each
request: the method, the path and any Authorization header. It accepts every upload. With --token,
it answers 401 to whatever does not carry that, as a token or as a password.
"""

import argparse
import base64
import hashlib
import io
import json
import ssl
import sys
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler

from web import WebServer

GREETING = "hello from the registry"


def tarball(prefix, files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{prefix}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def npm(base):
    manifest = {"name": "greet", "version": "1.0.0"}
    source = f"module.exports = '{GREETING}'"
    package = tarball(
        "package", {"package.json": json.dumps(manifest), "index.js": source}
    )
    path = "/npm/greet/-/greet-1.0.0.tgz"
    dist = {"tarball": base + path, "shasum": hashlib.sha1(package).hexdigest()}
    index = {
        "name": "greet",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {**manifest, "dist": dist}},
    }
    return {"/npm/greet": json.dumps(index), path: package}


def cargo(base):
    files = {
        "Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\n',
        "src/lib.rs": f'pub const TEXT: &str = "{GREETING}";',
    }
    crate = tarball("greet-1.0.0", files)
    checksum = hashlib.sha256(crate).hexdigest()
    entry = {
        "name": "greet",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": checksum,
    }
    return {
        "/cargo/config.json": json.dumps(
            {
                "dl": f"{base}/cargo/crates",
                "api": f"{base}/cargo",
                "auth-required": bool(Handler.token),
            }
        ),
        "/cargo/gr/ee/greet": json.dumps(entry),
        "/cargo/crates/greet/1.0.0/download": crate,
    }


def go(_):
    module = "module example.test/greet\n"
    source = f'package greet\nconst Text = "{GREETING}"\n'
    inside, path = "example.test/greet@v1.0.0", "/go/example.test/greet/@v/v1.0.0"
    return {
        f"{path}.info": json.dumps({"Version": "v1.0.0"}),
        f"{path}.mod": module,
        f"{path}.zip": zipped(
            {f"{inside}/go.mod": module, f"{inside}/greet.go": source}
        ),
    }


def pypi(_):
    info, name = "greet-1.0.0.dist-info", "greet-1.0.0-py3-none-any.whl"
    files = {
        "greet.py": f"TEXT = '{GREETING}'",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    page = f'<!DOCTYPE html><a href="{name}">{name}</a>'
    return {"/pypi/greet/": page, f"/pypi/greet/{name}": zipped(files)}


def maven(_):
    """A parent POM, since Maven fetches that without needing any plugin."""
    pom = f"""<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>
        <groupId>test</groupId><artifactId>greet</artifactId><version>1.0.0</version>
        <properties><greeting>{GREETING}</greeting></properties></project>"""
    path = "/maven/test/greet/1.0.0/greet-1.0.0.pom"
    return {path: pom, f"{path}.sha1": hashlib.sha1(pom.encode()).hexdigest()}


class Handler(BaseHTTPRequestHandler):
    token = None
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def is_authorized(self):
        scheme, _, secret = self.headers.get("Authorization", "").rpartition(" ")
        if scheme == "Basic":
            secret = base64.b64decode(secret).decode().partition(":")[2]
        return self.token in (None, secret)

    def reply(self, status, body):
        if not self.is_authorized():
            status, body = 401, "{}"
        sys.stdout.write(
            f"{self.command} {self.path} {self.headers.get('Authorization', '')}\n"
        )
        sys.stdout.flush()
        body = body.encode() if isinstance(body, str) else body
        page = self.path.endswith("/")
        self.send_response(status)
        self.send_header(
            "Content-Type", "text/html" if page else "application/octet-stream"
        )
        if status == 401:
            self.send_header("WWW-Authenticate", 'Basic realm="registry"')
        else:
            self.send_header("Cache-Control", "public, max-age=3600")
        self.send_header("X-Echo", self.headers.get("Authorization", ""))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        body = self.server.files.get(self.path)
        self.reply(200 if body else 404, body or "{}")

    def do_PUT(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.reply(200, "{}")

    do_HEAD = do_GET
    do_POST = do_PUT


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("host")
    parser.add_argument("--tls", nargs=2, metavar=("CERTIFICATE", "KEY"))
    parser.add_argument("--token")
    options = parser.parse_args()

    Handler.token = options.token
    server = WebServer((options.host, 0), Handler)
    base = f"{'https' if options.tls else 'http'}://{options.host}:{server.server_port}"
    server.files = {}
    for ecosystem in (npm, cargo, go, pypi, maven):
        server.files.update(ecosystem(base))
    if options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*options.tls)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
