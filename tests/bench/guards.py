"""How long each guard takes to act, and what the guards add to a launch.

tests/isolate.sh user python3 tests/bench/guards.py [PROJBOX]
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

PROJBOX = sys.argv[1] if len(sys.argv) > 1 else "projbox"
HOME = Path.home()
ROUNDS = 7

# Inside the sandbox: evaluates each line of input, and prints the result.
EVALUATOR = """
import os, sys, time
def write(path, text=""):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w") as file:
        file.write(text)
    return time.monotonic()
def write_hook(path):
    written = write(path + ".sample", "true")
    os.chmod(path + ".sample", 0o755)
    os.rename(path + ".sample", path)
    return written
def readable_until(path):
    while not os.access(path, os.R_OK) and not os.path.exists("saved"):
        pass
    while os.access(path, os.R_OK):
        time.sleep(0.0001)
    return time.monotonic()
for line in sys.stdin:
    print(eval(line), flush=True)
"""


def report(what, seconds):
    median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(f"| {what} | {median:,.1f} | {worst:,.1f} |", flush=True)


@contextmanager
def checkout(files=0, files_per_dir=10):
    subprocess.run(["git", "init", "-q", HOME / "repo"], check=True)
    os.chdir(HOME / "repo")
    for n in range(files):
        directory = n // files_per_dir
        path = Path(f"tree/{directory // 100}/{directory}/{n}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("content\n")
    yield
    os.chdir(HOME)
    for name in ("repo", "store", ".local/state/projbox"):
        shutil.rmtree(HOME / name, ignore_errors=True)


@contextmanager
def sandbox():
    with subprocess.Popen(
        [PROJBOX, "--quiet", "python3", "-c", EVALUATOR],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:

        def ask(expression, wait=True):
            print(expression, file=process.stdin, flush=True)
            return process.stdout.readline() if wait else process.stdout.readline

        ask("time.sleep(2)")
        yield ask


def launch():
    """The time until the command has started, and from then to the exit."""
    start = time.monotonic()
    with subprocess.Popen([PROJBOX, "--quiet", "echo"], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        started = time.monotonic()
    return started - start, time.monotonic() - started


def report_launches(where):
    report(f"First launch, {where}", [launch()[0]])
    starts, exits = zip(*(launch() for _ in range(31)), strict=True)
    report("Later launches there", starts)
    report("Their exits", exits)


def lasts(path, since):
    while os.path.lexists(path):
        time.sleep(0.0001)
    return time.monotonic() - since


def commondir(flood):
    with checkout(), sandbox() as ask:
        for n in range(3 * flood):
            lines = f'"".join(f"deny = {n}-{{i}}.t\\n" for i in range(60000))'
            ask(f'write(".agentbox.ini", "[network]\\n" + {lines}), time.sleep(0.15)')
        ask('write("when", str(time.monotonic())), write(".git/commondir")', wait=False)
        while not (Path("when").exists() and Path("when").read_text()):
            time.sleep(0.0001)
        time.sleep(0.0005)
        return lasts(".git/commondir", float(Path("when").read_text()))


def measure_hidden(count):
    with checkout():
        for n in range(count):
            Path(f"p/{n}").mkdir(parents=True)
            Path(f"p/{n}/.env").touch()
        Path(".agentbox.ini").write_text("[files]\nhide = **/.env\n")
        times, path = [], f"p/{count - 1}/.env"
        with sandbox() as ask:
            for _ in range(ROUNDS):
                Path("fresh").touch()
                answer = ask(f'readable_until("{path}")', wait=False)
                time.sleep(0.13)
                start = time.monotonic()
                os.rename("fresh", path)
                Path("saved").touch()
                times.append(float(answer()) - start)
                os.remove("saved")
        report(f"A hidden file that you replace is readable, among {count:,}", times)


def measure_large_tree():
    with checkout(300000):
        report_launches("300,000 files in 30,000 directories")
        times = []
        with sandbox() as ask:
            for n in range(ROUNDS):
                git = f"tree/{40 * n}/{4000 * n}/.git"
                ask(f'write("{git}/HEAD"), write("{git}/objects/x")')
                hook = f"{git}/hooks/pre-commit"
                times.append(lasts(hook, float(ask(f'write_hook("{hook}")'))))
                time.sleep(0.3)
        report("A new repository's hook stays, there", times)


def measure_hard_links():
    with checkout():
        report_launches("empty checkout")
    with checkout(30000):
        subprocess.run(["cp", "-al", "tree", HOME / "store"], check=True)
        report_launches("30,000 hard-linked files in 3,000 directories")


print("| Measure | Median, ms | Worst, ms |\n|---|--:|--:|")
report("A `commondir` stays", [commondir(False) for _ in range(ROUNDS)])
report("The same, after 180,000 new denies", [commondir(True) for _ in range(ROUNDS)])
measure_hidden(1)
measure_hidden(3000)
measure_hard_links()
measure_large_tree()
