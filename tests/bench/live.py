"""The measurements of live.sh."""

import json
import os
import socket
import statistics
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

SERVERS = Path(__file__).parent.parent / "servers"


def now():
    """A clock that every process shares."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def hold_tunnels():
    """Inside the sandbox: opens a tunnel for each line of input, and says when it closed."""
    proxy = urlsplit(os.environ["https_proxy"])
    for line in sys.stdin:
        while True:
            with socket.create_connection((proxy.hostname, proxy.port)) as tunnel:
                tunnel.sendall(f"CONNECT {line.strip()} HTTP/1.1\r\n\r\n".encode())
                if b" 200 " not in tunnel.recv(4096):
                    time.sleep(0.01)
                    continue
                tunnel.sendall(b"GET /forever HTTP/1.0\r\n\r\n")
                tunnel.recv(4096)
                print("open", flush=True)
                try:
                    tunnel.recv(1)
                except ConnectionResetError:
                    pass
                print(now(), flush=True)
                break


def start(*command):
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def projbox(*words):
    subprocess.run(["projbox", *words], check=True, stderr=subprocess.DEVNULL)


def report(what, seconds):
    median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(
        f"{what:42} median {median:6.1f} ms, worst {worst:6.1f} ms, {len(seconds)} rounds"
    )


def time_launch():
    began = now()
    projbox("--quiet", "true")
    return now() - began


def time_closing(agent, target, allow, deny):
    allow()
    print(target, file=agent.stdin, flush=True)
    agent.stdout.readline()
    began = now()
    deny()
    return float(agent.stdout.readline()) - began


def main(rounds, key, certificate):
    web = start("python3", SERVERS / "lingering.py")
    service = start("node", SERVERS / "launchdarkly.mjs", key, certificate)
    target = f"allowed.test:{int(web.stdout.readline())}"
    port = int(service.stdout.readline().split()[0])

    def serve(value):
        control = HTTPConnection("127.0.0.1", port)
        control.request("POST", "/control/flag", json.dumps({"variations": [value]}))
        control.getresponse().read()
        control.close()

    rounds = range(int(rounds))
    report("launch and exit, not configured", [time_launch() for _ in rounds])
    config = Path.home() / ".config/projbox/config.ini"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(
        f"[launchdarkly]\nclient_id = 0123456789abcdef01234567\nurl = http://127.0.0.1:{port}\n"
    )
    serve({})
    report("launch and exit, with the stand-in", [time_launch() for _ in rounds])

    projbox("allow", target)
    agent = start("projbox", "--quiet", "python3", __file__, "--inside")
    changes = {
        "flag's change to a closed tunnel": (
            lambda: serve({}),
            lambda: serve({"deny": ["allowed.test"]}),
        ),
        "start of `projbox deny` to a closed tunnel": (
            lambda: projbox("allow", target),
            lambda: projbox("deny", target),
        ),
    }
    for what, (allow, deny) in changes.items():
        report(what, [time_closing(agent, target, allow, deny) for _ in rounds])
        allow()
    for process in (agent, web, service):
        process.terminate()
        process.wait()


if sys.argv[1] == "--inside":
    hold_tunnels()
else:
    main(*sys.argv[1:])
