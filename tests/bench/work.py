"""Ordinary work, timed by the process that starts it, so that a launch is left out.

As a program, it runs each line of its input in a shell, and prints the milliseconds.
"""

import subprocess
import sys
import time
from pathlib import Path

# Each has a command to time, and one that tidies up after it.
JOBS = {
    "`git status` in 30,000 files": ("git status", ""),
    "`grep -r` in them": ("! grep -r absent --exclude-dir=.git .", ""),
    "1,000 spawns": ("for n in $(seq 1000); do /bin/true; done", ""),
    "A copy of 5,000 files": ("cp -r 0 1 -t copy", "rm -r copy/*"),
    "A C build": ("make -sC build", "rm build/*.o build/app"),
}


def prepare():
    """Adds what the jobs need to a checkout that has the files."""
    for name in ("copy", "build"):
        Path(name).mkdir()
    for n in range(20):
        Path(f"build/{n}.c").write_text(
            f'#include <stdio.h>\nint {f"f{n}" if n else "main"}(void) {{ return puts("{n}"); }}\n'
        )
    objects = " ".join(f"{n}.o" for n in range(20))
    Path("build/Makefile").write_text(f"app: {objects}\n\tcc -o $@ $^\n")


def time_ms(runner, command):
    print(command, file=runner.stdin, flush=True)
    return float(runner.stdout.readline())


def job_ms(runner, title):
    command, tidy = JOBS[title]
    taken = time_ms(runner, command)
    time_ms(runner, tidy)
    return taken


if __name__ == "__main__":
    for line in sys.stdin:
        start = time.perf_counter()
        subprocess.run(line, shell=True, check=True, stdout=subprocess.DEVNULL)
        print((time.perf_counter() - start) * 1000, flush=True)
