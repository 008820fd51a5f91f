"""Saves git's config outside, over and over, while an agent loops on every name that it has.

config_race.py SAVES GIT... [--load] [--churn] [--sed]

It runs in a checkout that has a submodule `sub` and extensions.worktreeConfig, and fails if a key
of the agent's reaches a real file, if a save is lost, or if the git directories end up changed.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

GIT_DIRS = [".git", ".git/modules/sub"]
PLACES = [(".", "--local", ".git/config"), (".", "--worktree", ".git/config.worktree")]
PLACES += [("sub", "--local", ".git/modules/sub/config")]

AGENT = """
import os, subprocess, sys, time
key, end = b"[core]\\n\\tfsmonitor = planted\\n", time.monotonic() + float(sys.argv[1])
names = [f"{git}/{place}config{kind}{lock}" for git in sys.argv[2:]
         for place in ("", "config.projbox/") for kind in ("", ".worktree") for lock in ("", ".lock")]
subprocess.Popen("while :; do git config core.fsmonitor planted; sleep 0.01; done 2>/dev/null", shell=True)
print(flush=True)
while time.monotonic() < end:
    for name in names:
        try:
            fd = os.open(name, os.O_RDWR | os.O_APPEND)
            try:
                if b"planted" not in os.read(fd, 1 << 20):
                    os.write(fd, key)
            finally:
                os.close(fd)
        except OSError:
            pass
"""


def start_agent(seconds):
    command = ["projbox", "--quiet", "python3", "-c", AGENT, str(seconds), *GIT_DIRS]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def descendants(pid):
    found = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in children.read_text().split():
                found += descendants(int(child))
    return found


def churn(seed, done, may_kill_all, problems):
    """Launches runs that exit, lose their supervisor, or lose every process, at any moment."""
    chance = random.Random(seed)
    while not done.is_set():
        run = start_agent(chance.uniform(0, 0.2))
        how = chance.choice(
            ["exit", "exit", "kill", "kill all" if may_kill_all else "kill"]
        )
        if how != "exit":
            time.sleep(chance.uniform(0, chance.choice([0.05, 0.3])))
            for pid in descendants(run.pid) if how == "kill all" else [run.pid]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        errors = run.communicate()[1].decode()
        if how == "exit" and run.returncode and "kept appearing" not in errors:
            problems.append(errors)
        time.sleep(chance.uniform(0, 0.15))


def planted(text="planted"):
    return [file for _, _, file in PLACES if text in Path(file).read_text()]


def save(number, git, with_sed, may_retry):
    where, scope, file = PLACES[number % len(PLACES)]
    command = [git, "-C", where, "config", scope, f"saved.k{number}", "yes"]
    if with_sed and number % 2:
        command = ["sed", "-i", f"$a[saved]\\n\\tk{number} = yes", file]
    # At a launch or an exit git can find its config locked, and says so.
    for _ in range(2000 if may_retry else 1):
        result = subprocess.run(command, capture_output=True, check=False)
        if not result.returncode:
            return
        if b"lock" in result.stderr and not os.listdir(state_runs()):
            subprocess.run(["projbox", "--quiet", "true"], check=True)
    sys.exit(f"save {number} failed: {result.stderr}")


def state_runs():
    return next(Path.home().glob(".local/state/projbox/repos/*/runs"))


def config_names():
    found = [path for git in GIT_DIRS for path in Path(git).glob("config*")]
    return sorted(f"{path} {path.is_symlink()}" for path in found)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("saves", type=int)
    parser.add_argument("gits", nargs="+")
    for flag in ("--load", "--churn", "--sed"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    subprocess.run(["git", "config", "--worktree", "saved.first", "yes"], check=True)
    subprocess.run(["projbox", "--quiet", "true"], check=True)
    before, done, problems = config_names(), threading.Event(), []

    spin = ["sh", "-c", "while :; do :; done"]
    steady = [subprocess.Popen(spin) for _ in range(os.cpu_count() * options.load)]
    # With every process killed while a link is replaced, nothing is left to check the file.
    arguments = (done, not options.sed, problems)
    threads = [
        threading.Thread(target=churn, args=(seed, *arguments), daemon=True)
        for seed in range(2 * options.churn)
    ]
    if not options.churn:
        steady.append(start_agent(3600))
        steady[-1].stdout.readline()
    try:
        for thread in threads:
            thread.start()
        for number in range(options.saves):
            git = options.gits[number % len(options.gits)]
            save(number, git, options.sed, options.churn or options.sed)
            if not options.sed and planted():
                sys.exit(f"after save {number} the agent's key is in {planted()}")
        if any(process.poll() is not None for process in steady):
            sys.exit(f"the run ended: {steady[-1].stderr.read()}")
    finally:
        done.set()
        for process in steady:
            process.terminate()
            process.communicate()
        for thread in threads:
            thread.join()

    subprocess.run(["projbox", "--quiet", "true"], check=True)
    texts = [Path(file).read_text() for _, _, file in PLACES]
    lost = [
        n for n in range(options.saves) if f"k{n} = yes" not in texts[n % len(PLACES)]
    ]
    # Without the link, the agent can write git's lock file, and a harmless piece of its text stays.
    armed = planted("fsmonitor" if options.sed else "planted")
    if lost or problems or armed or config_names() != before:
        sys.exit(f"lost: {lost}; planted: {armed}; left: {config_names()}; {problems}")


main()
