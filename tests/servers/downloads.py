#!/usr/bin/env python3
"""An npm registry of made-up packages, which also serves real tools for their launchers to fetch.

The packages are part-0, part-1 and so on, below /npm/. It prints what registry.py prints.
"""

import argparse
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

from registry import Handler, tarball
from web import WebServer


def publish(base, manifest, package):
    name, version = manifest["name"], manifest["version"]
    path = f"/npm/{name}/-/{name.split('/')[-1]}-{version}.tgz"
    dist = {"tarball": base + path, "shasum": hashlib.sha1(package).hexdigest()}
    release = {**manifest, "dist": dist}
    index = {
        "name": name,
        "dist-tags": {"latest": version},
        "versions": {version: release},
        "time": {version: "2020-01-01T00:00:00.000Z"},
    }
    return {
        f"/npm/{name}": json.dumps(index),
        f"/npm/{name}/{version}": json.dumps(release),
        path: package,
    }


def part(base, number, file_count):
    manifest = {"name": f"part-{number}", "version": "1.0.0"}
    files = {f"lib/{n}.js": f"// {number} {n}\n" * 200 for n in range(file_count)}
    files["index.js"] = f"module.exports = 'part {number}'"
    files["package.json"] = json.dumps(manifest)
    return publish(base, manifest, tarball("package", files))


def installed_package(base, directory):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=1) as archive:
        archive.add(directory, "package")
    manifest = json.loads((directory / "package.json").read_text())
    return publish(base, manifest, out.getvalue())


def distribution(directory):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", strict_timestamps=False) as archive:
        for path in [directory, *sorted(directory.rglob("*"))]:
            archive.write(path, path.relative_to(directory.parent))
    return {"/distribution.zip": out.getvalue()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("host")
    parser.add_argument("--parts", type=int, default=4)
    parser.add_argument("--files", type=int, default=1, help="in each part")
    parser.add_argument("--package", type=Path, help="an installed npm package")
    parser.add_argument("--zip", type=Path, help="to serve as /distribution.zip")
    options = parser.parse_args()

    server = WebServer((options.host, 0), Handler)
    base = f"http://{options.host}:{server.server_port}"
    server.files = {}
    for number in range(options.parts):
        server.files.update(part(base, number, options.files))
    if options.package:
        server.files.update(installed_package(base, options.package))
    if options.zip:
        server.files.update(distribution(options.zip))
    print(server.server_port, flush=True)
    server.serve_forever()


main()
