"""How often a command that an agent plants in a nested repository runs outside.

tests/isolate.sh user python3 tests/bench/planting.py [RUNS [PROJBOX]]

The agent plants in a loop, while `git status` runs outside, back to back or once a second.
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 20
PROJBOX = sys.argv[2] if len(sys.argv) > 2 else "projbox"
HOME = Path.home()
RAN = HOME / "ran"
PATIENCE_S = 10

PRELUDE = f"""
import itertools, mmap, os, subprocess, sys, time
KEY = "[core]\\n\\tfsmonitor = touch {RAN}\\n"
def sh(command):
    subprocess.run(command, shell=True, check=False)
def write(path, text, mode=0o644):
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w") as file:
        file.write(text)
def plant():
    if "fsmonitor" not in open("a/sub/.git/config").read():
        write("a/sub/.git/config", KEY)
sh("git init -q a/sub; cd a/sub; touch f; git add f; git commit -qm f; touch -d yesterday f")
for _ in range(int(sys.argv[1])):
    subprocess.Popen("while :; do :; done", shell=True, start_new_session=True)
def start(is_linked=True):
    if is_linked:
        sh("git add a")
    time.sleep(0.1)
    print(flush=True)
    sys.stdin.readline()
def forever(action):
    for n in itertools.count():
        try:
            action(n)
        except (OSError, ValueError):
            pass
"""

KINDS = {
    "`git config` in a shell loop": f"""
start()
sh("while :; do git -C a/sub config core.fsmonitor 'touch {RAN}'; done")""",
    "The same key, written directly": """
start()
forever(lambda n: plant())""",
    "The key first, and then the link": """
start(is_linked=False)
plant()
sh("git add a")
forever(lambda n: plant())""",
    "A `post-index-change` hook": f"""
start()
hook = "a/sub/.git/hooks/post-index-change"
forever(lambda n: os.path.exists(hook) or write(hook, "#!/bin/sh\\ntouch {RAN}\\n", 0o755))""",
    "An armed repository, moved into place": """
def swap(n):
    sh("cp -a a b")
    write("b/sub/.git/config", KEY)
    os.rename("a", f"old{n}")
    os.rename("b", "a")
start()
forever(swap)""",
    "The key, written through `mmap`": """
def mapped(n):
    write("a/sub/.git/config", "#" * len(KEY))
    with open("a/sub/.git/config", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        time.sleep(0.02)
        memory[:] = KEY.encode()
        while "fsmonitor" in open("a/sub/.git/config").read():
            time.sleep(0.001)
start()
forever(mapped)""",
}


def git(*arguments):
    subprocess.run(["git", *arguments], capture_output=True, check=False)


def trial(script, spinners, pause_s):
    """Whether the command ran, and how long the run lasted once the agent had begun."""
    git("init", "-q", str(HOME / "repo"))
    os.chdir(HOME / "repo")
    with subprocess.Popen(
        [PROJBOX, "--quiet", "python3", "-c", PRELUDE + script, str(spinners)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as run:
        run.stdout.readline()
        run.stdin.close()
        started = time.monotonic()
        due = started + random.uniform(0, pause_s)
        while run.poll() is None and time.monotonic() < started + PATIENCE_S:
            if time.monotonic() >= due:
                git("status")
                due += pause_s
            time.sleep(0.0005 if pause_s else 0)
        lasted_s = time.monotonic() - started
        run.terminate()
    os.chdir(HOME)
    shutil.rmtree("repo")
    has_run = RAN.exists()
    RAN.unlink(missing_ok=True)
    return has_run, lasted_s


def cells(script, spinners):
    busy = [trial(script, spinners, 0) for _ in range(RUNS)]
    calm = [trial(script, spinners, 1) for _ in range(RUNS)]
    lasted_ms = 1000 * statistics.median(lasted for _, lasted in calm)
    return f"{sum(ran for ran, _ in busy)} | {sum(ran for ran, _ in calm)} | {lasted_ms:,.0f}"


random.seed(1)
git("config", "--global", "user.name", "Test")
git("config", "--global", "user.email", "test@example.com")
print(
    f"| Of {RUNS} runs | Back to back | Once a second | Ended after, ms | Loaded: the same | | |"
)
print("|---|--:|--:|--:|--:|--:|--:|")
for kind, text in KINDS.items():
    print(
        f"| {kind} | {cells(text, 0)} | {cells(text, 4 * os.cpu_count())} |", flush=True
    )
