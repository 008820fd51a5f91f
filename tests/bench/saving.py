"""What the save for undo costs, in checkouts of committed files. bench.py prints the rows."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import checkouts
from processes import processor_s

HOME = Path.home()
CONFIGS = {"off": "keep = 0", "on": "keep = 20", "whole": "wait = yes"}


def make_checkout(top, files):
    """Each directory has 50 files. One in 500 is edited or untracked."""
    checkouts.git("init", "-q", top)
    with chdir(top):
        checkouts.commit_files(files, 50)
    for n in range(0, files, 1000):
        (top / checkouts.file_name(n, 50)).write_text(f"edited {n}")
        (top / checkouts.file_name(n, 50)).with_name("new").write_text(f"new {n}")


def time_launch(wrapper, **options):
    """Returns ms until the command starts, and ms from its end to projbox's."""
    start = time.perf_counter()
    with subprocess.Popen([*wrapper, "echo"], stdout=subprocess.PIPE, **options) as run:
        run.stdout.readline()
        started = time.perf_counter()
    if run.returncode:
        raise subprocess.SubprocessError("projbox failed")
    return (started - start) * 1000, (time.perf_counter() - started) * 1000


def options_for(top, config):
    env = dict(os.environ, XDG_CONFIG_HOME=str(HOME / f"undo-{config}"))
    env["XDG_STATE_HOME"] = str(HOME / f"undo-state-{top.name}")
    return {"cwd": top, "env": env}


def launch(top, config):
    return time_launch(["projbox", "--quiet"], **options_for(top, config))


def peak_mib(top):
    """A child's peak starts at its parent's, so a fresh process is the parent."""
    script = (
        "import os; pid = os.posix_spawnp('projbox', ['projbox', '--quiet', 'true'], os.environ);"
        "print(os.wait4(pid, 0)[2].ru_maxrss)"
    )
    return (
        int(
            subprocess.check_output(
                [sys.executable, "-c", script], **options_for(top, "whole")
            )
        )
        / 1024
    )


def stored_kib(top):
    saves = (HOME / f"undo-state-{top.name}").glob("projbox/repos/*/undo/*/*")
    return sum(file.stat().st_blocks for file in saves if file.stat().st_nlink == 1) / 2


def measure(files, rounds):
    """Yields each row's title and figure."""
    for name, line in CONFIGS.items():
        (HOME / f"undo-{name}/projbox").mkdir(parents=True, exist_ok=True)
        (HOME / f"undo-{name}/projbox/config.ini").write_text(f"[undo]\n{line}\n")
    # With undo off, a launch would give each shared pack a copy. So that has its own checkout.
    on, off = HOME / f"saved-{files}", HOME / f"unsaved-{files}"
    for top in (on, off):
        make_checkout(top, files)
    # Files as new as the index would be read again by each `git status`.
    time.sleep(1.1)
    subprocess.run(["git", "status"], cwd=on, check=True, stdout=subprocess.DEVNULL)
    os.sync()
    first = launch(on, "whole")[0]
    for top, config in ((on, "whole"), (off, "off")):
        launch(top, config)
    before = stored_kib(on)
    samples = {config: [] for config in CONFIGS}
    statuses = []
    for _ in range(rounds):
        start = time.perf_counter()
        subprocess.run(["git", "status"], cwd=on, check=True, stdout=subprocess.DEVNULL)
        statuses.append((time.perf_counter() - start) * 1000)
        for config, found in samples.items():
            found.append(launch(off if config == "off" else on, config))
    median = {
        c: [*map(statistics.median, zip(*s, strict=True))] for c, s in samples.items()
    }
    status = statistics.median(statuses)
    yield "`git status`, ms", status
    yield "launch and exit, as a multiple of that", sum(median["on"]) / status
    yield "added to the launch, ms", median["on"][0] - median["off"][0]
    yield "from the launch to the end of the save, ms", median["whole"][0]
    yield "the same for the first save, ms", first
    yield "added to the exit, ms", median["whole"][1] - median["off"][1]
    yield "the store, KiB", before
    yield f"added to it by {2 * rounds} runs, KiB", stored_kib(on) - before
    yield "peak resident in one process, MiB", peak_mib(on)
    for top in (on, off):
        shutil.rmtree(top)


# Runs inside. It prints the median delay of a hook after three edits, and that of `git status`.
AGENT = """
import statistics, subprocess, sys, time
def ms(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1000
files, count = map(int, sys.argv[1:])
ms("projbox", "--checkpoint", "turn")
print(flush=True)
input()
hooks = []
for call in range(count):
    for n in range(3):
        n = (call * 7919 + n * 104729) % files
        with open(f"{n // 2500}/{n // 50}/{n}", "a") as file:
            print(call, file=file)
    hooks.append(ms("projbox", "--checkpoint", "after"))
    ms("projbox", "--checkpoint", "turn")
status = [ms("git", "--no-optional-locks", "status") for _ in range(5)]
print(statistics.median(hooks), statistics.median(status), flush=True)
input()
"""
FEW_WATCHES = [
    *("unshare", "--map-current-user", "--keep-caps", "sh", "-c"),
    'echo 500 >/proc/sys/user/max_inotify_watches; exec setpriv --ambient-caps=-all "$@"',
    "sh",
]


def measure_checkpoints(files, count, idle_s):
    """Each checkpoint ends a turn, so that none is thinned."""
    top = HOME / f"checkpoints-{files}"
    make_checkout(top, files)
    os.sync()
    for how, wrapper, calls in (
        ("watched", [], count),
        ("not watched", FEW_WATCHES, 21),
    ):
        command = [*wrapper, "projbox", "--quiet", "--agent", "claude", sys.executable]
        with subprocess.Popen(
            [*command, "-c", AGENT, str(files), str(calls)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **options_for(top, "on"),
        ) as run:
            run.stdout.readline()
            time.sleep(idle_s / 4)
            before, used = stored_kib(top), processor_s(run.pid)
            time.sleep(idle_s)
            yield (
                f"{how}: idle, % of a core",
                (processor_s(run.pid) - used) / idle_s * 100,
            )
            print(file=run.stdin, flush=True)
            hook, status = map(float, run.stdout.readline().split())
            yield f"{how}: a checkpoint after three edits, ms", hook
            yield f"{how}: git status, ms", status
            yield (
                f"{how}: added by {calls:,} checkpoints, MiB",
                (stored_kib(top) - before) / 1024,
            )
            run.communicate("\n")
    shutil.rmtree(top)
