"""An install from a warm cache, inside beside outside. bench.py prints the rows."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

PACKAGES, FILES_EACH = 100, 20
PNPM = Path(os.environ["DEPS"]) / "npm/node_modules/pnpm/bin/pnpm.cjs"
COMMANDS = {
    "npm": ["npm", "ci", "--prefer-offline", "--no-audit", "--no-update-notifier"],
    "pnpm": [PNPM, "install", "--frozen-lockfile"],
}
# Inside, it cannot link to its store. With both sides copying, what is left is projbox's own cost.
COMMANDS["copying pnpm"] = [*COMMANDS["pnpm"], "--package-import-method=copy"]


def run(command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def project(host):
    """Serves the packages, and makes the working directory a project that needs them all."""
    server = Path(os.environ["TOP"]) / "tests/servers/downloads.py"
    command = [sys.executable, "-B", server, host]
    command += [f"--parts={PACKAGES}", f"--files={FILES_EACH}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as registry:
        try:
            port = registry.stdout.readline().strip()
            os.environ["npm_config_registry"] = f"http://{host}:{port}/npm/"
            wanted = {f"part-{n}": "1.0.0" for n in range(PACKAGES)}
            Path("package.json").write_text(json.dumps({"dependencies": wanted}))
            for program in ("npm", PNPM):
                run([program, "install"])
                shutil.rmtree("node_modules")
        finally:
            # The timed installs have no registry, so they can download nothing.
            registry.kill()
    yield
    del os.environ["npm_config_registry"]
    for name in ("package.json", "package-lock.json", "pnpm-lock.yaml"):
        os.remove(name)


def install_ms(wrapper, tool):
    start = time.perf_counter()
    run([*wrapper, *COMMANDS[tool]])
    elapsed = time.perf_counter() - start
    shutil.rmtree("node_modules")
    return elapsed * 1000
