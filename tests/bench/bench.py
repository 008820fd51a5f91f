#!/usr/bin/env python3
"""Measures projbox beside its peers and prints a Markdown table. `make bench` runs it.

The contenders take turns in each round, so that a busy machine slows them alike. Each figure is
the median of its rounds. A peer that is not installed, or that fails, has an empty cell.
"""

import json
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import install
import saving

HOME = Path.home()
TOOLS = Path(os.environ["BUILD"]) / "tests/bench"
NAME, ADDRESS = "allowed.test", "192.0.2.10"
COLUMNS = ["direct", "projbox", "bubblewrap", "squid", "tinyproxy", "sandbox-runtime"]
PROXIED = ["projbox", "squid", "tinyproxy", "sandbox-runtime"]
LAUNCHED = ["projbox", "bubblewrap"]
PROXY_PORT = 3128
ROUNDS = 11
# A comparison starts no round after this long, which bounds the whole run on a slow machine.
PATIENCE_S = 60

WRAPPERS = {
    "projbox": ["projbox", "--quiet", "--allow", f"{NAME}:*"],
    "transparent": [
        "projbox",
        "--quiet",
        "--allow",
        f"{NAME}:*",
        "env",
        "-u",
        "http_proxy",
    ],
    "bubblewrap": [
        "bwrap",
        "--unshare-all",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--proc",
        "/proc",
    ],
    "sandbox-runtime": ["srt", "--settings", f"{HOME}/srt.json"],
}
DAEMONS = {
    "squid": ["squid", "-N", "-f", f"{HOME}/squid.conf"],
    "tinyproxy": ["tinyproxy", "-d", "-c", f"{HOME}/tinyproxy.conf"],
}
SETTINGS = {
    "srt.json": json.dumps(
        {
            # The origin is on this machine, so its address has to be listed beside its name.
            "network": {"allowedDomains": [NAME, ADDRESS], "deniedDomains": []},
            "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
        }
    ),
    "squid.conf": f"""
http_port 127.0.0.1:{PROXY_PORT}
acl listed dstdomain {NAME}
http_access allow listed
cache deny all
access_log stdio:{HOME}/squid.log
cache_log /dev/null
pid_filename none
pinger_enable off
max_filedescriptors 16384
visible_hostname localhost
dns_nameservers 127.0.0.1
""",
    "tinyproxy.conf": f"""
Listen 127.0.0.1
Port {PROXY_PORT}
MaxClients 6000
Timeout 600
LogLevel Critical
Filter "{HOME}/tinyproxy.filter"
FilterDefaultDeny Yes
""",
    "tinyproxy.filter": f"^{NAME}$\n",
    "rules-10/projbox/config.ini": "[network]\n"
    + "".join(f"allow = host{n}.example.com\n" for n in range(10)),
    "rules-10000/projbox/config.ini": "[network]\n"
    + "".join(
        f"allow = *.a{n}.example.com\ndeny = d{n}.example.com\n" for n in range(5000)
    ),
    "inspected/projbox/config.ini": f"[inspect]\nhosts = {NAME}\n",
    "other-inspected/projbox/config.ini": "[inspect]\nhosts = other.example.com\n",
}


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def origin(*arguments):
    with running(
        [TOOLS / "origin", ADDRESS, *arguments], stdout=subprocess.PIPE
    ) as process:
        yield process.stdout.readline().strip()


def await_listener(daemon):
    while daemon.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", PROXY_PORT)) == 0:
                return
        time.sleep(0.02)


@contextmanager
def load(who, mode, amount, port, config=None):
    """Yields the load generator under one contender, and the process that proxies for it."""
    command = [
        *WRAPPERS.get(who, []),
        TOOLS / "load",
        mode,
        str(amount),
        NAME,
        NAME if who == "transparent" else ADDRESS,
        port,
    ]
    env = dict(os.environ, XDG_CONFIG_HOME=str(HOME / (config or ".config")))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": env}
    if who not in DAEMONS:
        with running(command, **pipes) as client:
            yield client, client
        return
    env["http_proxy"] = f"http://127.0.0.1:{PROXY_PORT}"
    with running(
        DAEMONS[who], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as daemon:
        await_listener(daemon)
        with running(command, **pipes) as client:
            yield client, daemon


def figure(*arguments):
    with load(*arguments) as (client, _):
        return float(client.communicate(timeout=60)[0])


def compare(contenders, measure, rounds=ROUNDS):
    samples = {who: [] for who in contenders}
    end = time.monotonic() + PATIENCE_S
    for _ in range(rounds):
        for who in list(samples):
            try:
                samples[who].append(measure(who))
            except (OSError, ValueError, subprocess.SubprocessError) as problem:
                if who == "projbox":
                    raise
                print(f"{who} is left out: {problem}", file=sys.stderr)
                del samples[who]
        if time.monotonic() > end:
            break
    return {who: statistics.median(values) for who, values in samples.items()}


def compare_all(contenders, measure, rounds=ROUNDS):
    """sandbox-runtime is measured apart, or it would use up the time of the others' rounds."""
    quick = [who for who in contenders if who != "sandbox-runtime"]
    return compare(quick, measure, rounds) | compare(["sandbox-runtime"], measure, 3)


def row(title, figures, base=None, digits=0):
    """Prints figures, each with its ratio to that of the `base` contender."""

    def cell(who):
        if who not in figures:
            return ""
        ratio = (
            f" ({figures[who] / figures[base]:.2f})"
            if base in figures and who != base
            else ""
        )
        return f"{figures[who]:,.{digits}f}{ratio}"

    print("|", " | ".join([title, *map(cell, COLUMNS)]), "|", flush=True)


def launch_ms(who):
    start = time.perf_counter()
    subprocess.run([*WRAPPERS[who], "true"], check=True)
    return (time.perf_counter() - start) * 1000


def measure_start(_):
    figures = compare_all(LAUNCHED, launch_ms, 200)
    row("Start-up, ms", figures, "bubblewrap", 1)


def measure_large(_):
    for n in range(2000):
        directory = Path(f"tree/{n // 50}/{n}")
        directory.mkdir(parents=True)
        (directory / "0").touch()
        for name in range(1, 100):
            os.link(directory / "0", directory / str(name))
    figures = compare(LAUNCHED, launch_ms, 200)
    row("Start-up with 200,000 files, ms", figures, "bubblewrap", 1)
    shutil.rmtree("tree")


def measure_home(_):
    dirs = [HOME / name for name in (".", ".config", ".cache", ".local/share")]
    entries = [parent / f"tool-{n}" for parent in dirs for n in range(50)]
    for entry in entries:
        entry.mkdir(parents=True)
    figures = compare(LAUNCHED, launch_ms, 200)
    row("Start-up with 200 entries in the home, ms", figures, "bubblewrap", 1)
    for entry in entries:
        entry.rmdir()


def measure_install(_):
    with install.project(NAME):
        for tool in install.COMMANDS:
            figures = compare(
                ["direct", "projbox"],
                lambda who, t=tool: install.install_ms(WRAPPERS.get(who, []), t),
            )
            row(f"{tool} install from a warm cache, ms", figures, "direct")


def measure_undo(_, sizes=((100, 100), (100_000, 10))):
    for files, rounds in sizes:
        for title, value in saving.measure(files, rounds):
            row(f"Undo, {files:,} files: {title}", {"projbox": value}, digits=1)


def measure_tunnel(port):
    def download(who):
        return figure(who, "bulk", 256 if who == "sandbox-runtime" else 2048, port)

    row("One tunnel, MiB/s", compare_all(["direct", *PROXIED], download), "direct")


def measure_rate(port):
    figures = compare_all(
        ["direct", *PROXIED], lambda who: figure(who, "rate", 1, port)
    )
    row("New tunnels a second, 64 at once", figures, "direct")


def measure_transparent(port):
    ways = ["projbox", "transparent"]
    for title, mode, amount in (
        ("One transparent connection, MiB/s", "bulk", 2048),
        ("New transparent connections a second", "rate", 1),
    ):
        figures = compare(ways, lambda who, m=mode, a=amount: figure(who, m, a, port))
        ratio = figures["transparent"] / figures["projbox"]
        row(f"{title} ({ratio:.2f} of a tunnel)", {"projbox": figures["transparent"]})


def measure_rules(port):
    sizes = ["rules-10", "rules-10000"]
    figures = compare(sizes, lambda rules: figure("projbox", "rate", 1, port, rules))
    row("The same with 10 rules", {"projbox": figures["rules-10"]})
    row("The same with 10,000 rules", {"projbox": figures["rules-10000"]})


def resident(pid):
    """The anonymous and the file-backed KiB of a process and of each descendant.

    The load generator is left out.
    """
    status = dict(
        line.split(":", 1)
        for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    if status["Name"].strip() == "load":
        return []
    total, files = (
        int(status.get(key, "0").split()[0]) for key in ("VmRSS", "RssFile")
    )
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for path in lists for child in path.read_text().split()]
    return [(total - files, files), *(size for c in children for size in resident(c))]


def resident_kib(pid):
    return sum(map(sum, resident(pid)))


def measure_idle(port):
    before, shared, each = {}, {}, {}

    def hold(who):
        # It forks twice for each connection.
        count = 200 if who == "sandbox-runtime" else 5000
        with load(who, "idle", count, port) as (client, proxy):
            float(client.stdout.readline())
            before[who] = resident_kib(proxy.pid) / 1024
            anonymous, files = zip(*resident(proxy.pid), strict=True)
            shared[who] = (sum(anonymous) + max(files)) / 1024
            print(file=client.stdin, flush=True)
            float(client.stdout.readline())
            time.sleep(1.5)
            each[who] = (resident_kib(proxy.pid) - before[who] * 1024) / count
            return float(client.communicate("\n", timeout=60)[0])

    row(
        "Idle tunnels alive, of 5,000 (sandbox-runtime: of 200)",
        compare(PROXIED, hold, 1),
    )
    row("Resident for each, KiB", each, digits=1)
    row("Resident when idle, summed over processes, MiB", before, digits=1)
    row("The same with the program's files counted once, MiB", shared, digits=1)


def measure_inspected(_):
    key, certificate = HOME / "site.pem", HOME / "ca.pem"
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=bench"
        f" -addext subjectAltName=DNS:{NAME} -keyout {key} -out {certificate}".split(),
        check=True,
        stderr=subprocess.DEVNULL,
    )
    key.write_text(key.read_text() + certificate.read_text())
    os.environ["SSL_CERT_FILE"] = str(certificate)
    with origin(key) as port:
        for title, config in (
            ("nothing inspected", None),
            ("another host inspected", "other-inspected"),
            ("inspected", "inspected"),
        ):
            figures = compare(
                ["direct", "projbox"],
                lambda who, c=config: figure(who, "tls", 512, port, c),
            )
            row(f"TLS download, {title}, MiB/s", figures, "direct")


def prepare():
    deps = os.environ["DEPS"]
    os.environ["PATH"] += f":{deps}/npm/node_modules/.bin:{deps}/conda/bin"
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 20000), most))
    for name, text in SETTINGS.items():
        (HOME / name).parent.mkdir(parents=True, exist_ok=True)
        (HOME / name).write_text(text)
    subprocess.run(["git", "init", "-q", HOME / "repo"], check=True)
    os.chdir(HOME / "repo")
    subprocess.run(
        ["git", "remote", "add", "origin", "https://git.test/team/app.git"], check=True
    )


def main():
    measures = {
        "start": measure_start,
        "large": measure_large,
        "home": measure_home,
        "install": measure_install,
        "undo": measure_undo,
        "undo-million": lambda _: measure_undo(_, [(1_000_000, 3)]),
        "tunnel": measure_tunnel,
        "rate": measure_rate,
        "transparent": measure_transparent,
        "rules": measure_rules,
        "idle": measure_idle,
        "inspected": measure_inspected,
    }
    baseline, *names = sys.argv[1:]
    if baseline:
        program = Path(os.environ["TOP"]) / baseline / "projbox"
        WRAPPERS["baseline"] = [program, *WRAPPERS["projbox"][1:]]
        for contenders in (COLUMNS, PROXIED, LAUNCHED):
            contenders.insert(contenders.index("projbox") + 1, "baseline")
    if unknown := set(names) - set(measures):
        sys.exit(f"unknown measure {unknown.pop()}; choose from: {' '.join(measures)}")
    prepare()
    print("| Measure |", " | ".join(COLUMNS), "|\n|---|" + "--:|" * len(COLUMNS))
    with origin() as port:
        for name in names or [name for name in measures if name != "undo-million"]:
            measures[name](port)


main()
