#!/usr/bin/env python3
"""Measures projbox beside its peers and prints a Markdown table. `make bench` runs it.

The contenders take turns in each round, so that a busy machine slows them alike. Each figure is
the median of its rounds. A peer that is not installed, or that fails, has an empty cell.
"""

import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from itertools import product
from pathlib import Path

import checkouts
import install
import saving
import work
from processes import processor_s, resident, resident_kib

HOME = Path.home()
TOOLS = Path(os.environ["BUILD"]) / "tests/bench"
NAME, ADDRESS = "allowed.test", "192.0.2.10"
COLUMNS = ["direct", "projbox", "bubblewrap", "squid", "tinyproxy", "sandbox-runtime"]
PROXIED = ["projbox", "squid", "tinyproxy", "sandbox-runtime"]
OURS = ["projbox"]
LAUNCHED = ["projbox", "bubblewrap"]
PROXY_PORT = 3128
ROUNDS = 11
# A comparison starts no round after this long, which bounds the whole run on a slow machine.
PATIENCE_S = 60
# A run is left for the first of these, and then watched for the second.
SETTLE_S, IDLE_S = 10, 60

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
    "bare/projbox/config.ini": "[undo]\nkeep = 0\n[network]\ntransparent = no\n",
    "inspected/projbox/config.ini": f"[inspect]\nhosts = {NAME}\n",
    "other-inspected/projbox/config.ini": "[inspect]\nhosts = other.example.com\n",
}


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            # A killed projbox leaves its guard at work in a checkout that is about to go.
            if command[0] in [WRAPPERS[who][0] for who in OURS]:
                process.terminate()
            else:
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


def launch_ms(who, **options):
    start = time.perf_counter()
    subprocess.run([*WRAPPERS[who], "true"], check=True, **options)
    return (time.perf_counter() - start) * 1000


def measure_start(_):
    figures = compare_all(LAUNCHED, launch_ms, 200)
    row("Start-up, ms", figures, "bubblewrap", 1)
    env = dict(os.environ, XDG_CONFIG_HOME=str(HOME / "bare"))
    figures = compare(
        ["projbox", "bubblewrap"], lambda who: launch_ms(who, env=env), 200
    )
    row(
        "The same without undo and transparent networking, ms", figures, "bubblewrap", 1
    )


def measure_large(_):
    for title, fill, amount in (
        ("100 submodules", checkouts.add_submodules, 100),
        ("`hide = **/.env` in 300,000 files", checkouts.hide_dotenv, 300_000),
    ):
        with checkouts.checkout():
            fill(amount)
            os.sync()
            exits = {who: [] for who in OURS}

            def until_start(who, exits=exits):
                started, ended = saving.time_launch(WRAPPERS[who])
                exits[who].append(ended)
                return started

            row(
                f"Until the command starts, with {title}, ms",
                compare(OURS, until_start, 21),
            )
            row(
                "From its end to projbox's, ms",
                {who: statistics.median(ms) for who, ms in exits.items()},
            )


def measure_clones(_):
    names = (f"c{n}" for n in range(100))

    def make_ms(who):
        name = next(names)
        os.sync()
        if who != "direct":
            env = dict(os.environ, XDG_CONFIG_HOME=str(HOME / who))
            command = [*WRAPPERS["projbox"], f"--clone={name}"]
            return saving.time_launch(command, env=env)[0]
        start = time.perf_counter()
        checkouts.git("worktree", "add", "-q", "--detach", f"../{name}")
        return (time.perf_counter() - start) * 1000

    with checkouts.checkout():
        checkouts.commit_files(30_000, 50)
        time.sleep(1.1)
        checkouts.git("update-index", "-q", "--really-refresh", "--force-write-index")
        made = compare(["direct", "bare", "projbox"], make_ms, 7)
        title = "Making a copy of 30,000 files, beside `git worktree add`, ms"
        row(title, {"direct": made["direct"], "projbox": made["bare"]}, "direct")
        row("The same with its first save for undo, ms", made, "direct")
        options = {"direct": [], "projbox": ["--clone=c2"]}
        for part, title in enumerate(("Resuming it", "Its exit")):

            def measure(who, part=part):
                return saving.time_launch([*WRAPPERS["projbox"], *options[who]])[part]

            row(f"{title}, beside a plain run, ms", compare(options, measure), "direct")


def measure_home(_):
    for count in (500, 5000):
        with checkouts.crowded_home(count):
            figures = compare(LAUNCHED, launch_ms, 100)
        title = f"Start-up with {count:,} entries in each of three directories, ms"
        row(title, figures, "bubblewrap", 1)


def measure_work(_):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as stack:
        runners = {}
        for who in ["direct", *OURS]:
            stack.enter_context(checkouts.checkout())
            checkouts.commit_files(30_000, 50)
            work.prepare()
            # Files as new as the index would be read again by each `git status`.
            time.sleep(1.1)
            checkouts.git(
                "update-index", "-q", "--really-refresh", "--force-write-index"
            )
            command = [*WRAPPERS.get(who, []), sys.executable, work.__file__]
            runners[who] = stack.enter_context(running(command, **pipes))
        os.sync()
        time.sleep(SETTLE_S)
        for title in work.JOBS:
            figures = compare(
                runners, lambda who, t=title: work.job_ms(runners[who], t), 21
            )
            row(f"{title}, ms", figures, "direct")


def measure_processor(_):
    """The runs idle side by side, since the rarest checks come only now and then."""
    shapes = {
        "Processor use when idle": (checkouts.add_worktrees, 0),
        "The same with 200 worktrees": (checkouts.add_worktrees, 200),
        "The same with 1,000 submodules": (checkouts.add_submodules, 1000),
    }
    with ExitStack() as stack:
        runs = {}
        for (title, (fill, amount)), who in product(shapes.items(), OURS):
            stack.enter_context(checkouts.checkout())
            fill(amount)
            runs[title, who] = stack.enter_context(
                running([*WRAPPERS[who], "sleep", "900"])
            ).pid
        time.sleep(SETTLE_S)
        before = {pid: processor_s(pid) for pid in runs.values()}
        time.sleep(IDLE_S)
        used = {key: processor_s(pid) - before[pid] for key, pid in runs.items()}
    for title in shapes:
        row(
            f"{title}, %",
            {who: used[title, who] / IDLE_S * 100 for who in OURS},
            digits=2,
        )


def measure_flags(_):
    key, certificate = make_certificate()
    server = Path(__file__).parent.parent / "servers/launchdarkly.mjs"
    sizes = {20: {}, 200: {}}
    with running(["node", server, key, certificate], stdout=subprocess.PIPE) as service:
        port = int(service.stdout.readline().split()[0])
        config = HOME / "flags/projbox/config.ini"
        config.parent.mkdir(parents=True)
        config.write_text(
            f"[launchdarkly]\nclient_id = 0123456789abcdef01234567\nurl = http://127.0.0.1:{port}\n"
        )
        env = dict(os.environ, XDG_CONFIG_HOME=str(HOME / "flags"))
        for who in OURS:
            serve_flag(port, {})
            with running([*WRAPPERS[who], "sleep", "600"], env=env) as run:
                time.sleep(1)
                for change in range(1, max(sizes) + 1):
                    serve_flag(
                        port, {"allow": [f"h{n}.v{change}.test" for n in range(5000)]}
                    )
                    time.sleep(0.05)
                    if change in sizes:
                        sizes[change][who] = resident_kib(run.pid) / 1024
    for count, figures in sizes.items():
        row(
            f"Resident after {count} flag changes of 5,000 hosts, MiB",
            figures,
            digits=1,
        )


def serve_flag(port, value):
    control = HTTPConnection("127.0.0.1", port)
    control.request("POST", "/control/flag", json.dumps({"variations": [value]}))
    control.getresponse().read()
    control.close()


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


def measure_checkpoints(_, files=100_000, count=1000):
    for title, value in saving.measure_checkpoints(files, count, IDLE_S):
        row(f"Checkpoints, {files:,} files, {title}", {"projbox": value}, digits=2)


def measure_million(_):
    measure_undo(_, [(1_000_000, 3)])
    measure_checkpoints(_, 1_000_000, 100)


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


def make_certificate():
    key, certificate = HOME / "site.pem", HOME / "ca.pem"
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=bench"
        f" -addext subjectAltName=DNS:{NAME} -keyout {key} -out {certificate}".split(),
        check=True,
        stderr=subprocess.DEVNULL,
    )
    return key, certificate


def measure_inspected(_):
    key, certificate = make_certificate()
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
        "clones": measure_clones,
        "home": measure_home,
        "work": measure_work,
        "processor": measure_processor,
        "flags": measure_flags,
        "install": measure_install,
        "undo": measure_undo,
        "checkpoints": measure_checkpoints,
        "undo-million": measure_million,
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
        for contenders in (COLUMNS, PROXIED, LAUNCHED, OURS):
            contenders.insert(contenders.index("projbox") + 1, "baseline")
    if unknown := set(names) - set(measures):
        sys.exit(f"unknown measure {unknown.pop()}; choose from: {' '.join(measures)}")
    prepare()
    print("| Measure |", " | ".join(COLUMNS), "|\n|---|" + "--:|" * len(COLUMNS))
    with origin() as port:
        for name in names or [name for name in measures if name != "undo-million"]:
            measures[name](port)


main()
