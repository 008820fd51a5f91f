"""Checkouts and homes of given shapes, for bench.py. Each is the working directory while it lasts."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

HOME = Path.home()
IDENTITY = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]


def git(*arguments, **options):
    subprocess.run(["git", *IDENTITY, *arguments], check=True, text=True, **options)


@contextmanager
def checkout():
    before, top = Path.cwd(), Path(tempfile.mkdtemp(dir=HOME))
    git("init", "-q", top / "repo")
    os.chdir(top / "repo")
    git("remote", "add", "origin", "https://git.test/team/app.git")
    git("commit", "-q", "--allow-empty", "-m", "first")
    yield top / "repo"
    os.chdir(before)
    shutil.rmtree(top)


def commit_files(count, per_directory):
    """Commits and checks out files that all differ."""
    lines = ["commit refs/heads/bench\ncommitter B <b@example.com> 0 +0000\ndata 0\n"]
    for n in range(count):
        text = f"{n}\n" * 100
        lines.append(
            f"M 644 inline {file_name(n, per_directory)}\ndata {len(text)}\n{text}"
        )
    git("fast-import", "--quiet", input="".join(lines))
    git("checkout", "-q", "bench")


def file_name(n, per_directory):
    return f"{n // per_directory // 50}/{n // per_directory}/{n}"


def add_submodules(count):
    """Copies one, since `git submodule add` would take a minute for a thousand."""
    git("init", "-q", "../library")
    git("-C", "../library", "commit", "-q", "--allow-empty", "-m", "first")
    git(
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "-q",
        "add",
        Path("../library").resolve(),
        "lib/0",
    )
    head = subprocess.check_output(
        ["git", "-C", "lib/0", "rev-parse", "HEAD"], text=True
    ).strip()
    entry = Path(".gitmodules").read_text()
    for n in range(1, count):
        shutil.copytree(".git/modules/lib/0", f".git/modules/lib/{n}")
        Path(f"lib/{n}").mkdir()
        for name in ("lib/0/.git", ".git/modules/lib/0/config"):
            text = Path(name).read_text().replace("lib/0", f"lib/{n}")
            Path(name.replace("lib/0", f"lib/{n}")).write_text(text)
    Path(".gitmodules").write_text(
        "".join(entry.replace("lib/0", f"lib/{n}") for n in range(count))
    )
    git(
        "update-index",
        "--index-info",
        input="".join(f"160000 {head}\tlib/{n}\n" for n in range(count)),
    )
    git("commit", "-qam", "submodules")


def add_worktrees(count):
    for n in range(count):
        git("worktree", "add", "-q", f"../worktree-{n}")


def hide_dotenv(files):
    commit_files(files, 10)
    for n in range(0, files, 10_000):
        Path(file_name(n, 10)).with_name(".env").write_text("A=1\n")
    Path(".agentbox.ini").write_text("[files]\nhide = **/.env\n")


@contextmanager
def crowded_home(count):
    parents = [HOME / name for name in (".config", ".cache", ".local/share")]
    entries = [parent / f"tool-{n}" for parent in parents for n in range(count)]
    for entry in entries:
        entry.mkdir(parents=True)
    yield
    for entry in entries:
        entry.rmdir()
