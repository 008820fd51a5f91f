"""Random checkouts, random destruction inside, and then an undo.

undo_model.py random FIRST COUNT    each seed must come back whole, and a second undo reverse it
undo_model.py faults kill|full      the same, with a fault at each step of the undo
undo_model.py saving kill|full      a fault at each step of the save must harm nothing
undo_model.py ignores FIRST COUNT   what counts as ignored must be what git ignores
"""

import json
import os
import random
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

HOME = Path.home()
NAMES = ["a", "b.c", "with space", "new\nline", "-dash", "é", "\udcff", "q\"'$x", "*"]
DIRS = ["", "d/", "d/e/", "odd dir/", "d.x/"]
DESTRUCTION = [
    "git clean -fdxq",
    "git clean -ffdxq",
    "git reset -q --hard",
    "git reset -q --hard HEAD~1",
    "git stash clear",
    "git stash -qu",
    "git branch -D topic",
    "git checkout -qf topic",
    "git checkout -qb made",
    "git checkout -q --detach",
    "git tag -d v1",
    "git add -A && git commit -qm run",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
    "git pack-refs --all",
    "rm -rf .git",
    "rm -rf .git/objects",
    "rm -f .git/index",
    "rm -rf ./* ./.[!.]*",
    "rm -rf d; echo file >d",
    "rm -rf d; ln -s /etc d",
    "rm -f a; mkdir -p a/b; echo x >a/b/c",
    "rm -f a; mkfifo a",
    "rm -rf sub/*",
    "git -C sub commit -q --allow-empty -m run",
    "git init -q nested && git -C nested commit -q --allow-empty -m run",
    'for f in ./* d/*; do [ -f "$f" ] && [ ! -h "$f" ] && echo run >>"$f"; done',
    "chmod -R a-w d",
    "chmod 0 d b.c",
    "chmod +x a",
    (
        'find "$(git rev-parse --git-common-dir)/objects" -type f | while read -r f; do '
        'chmod u+w "$f" && : >"$f"; done'
    ),
    'rm -rf "$(git rev-parse --git-common-dir)"/refs/* "$(git rev-parse --git-common-dir)"/logs',
]


def run(*command, cwd=None, check=True, env=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, env=env, check=False)
    if check and done.returncode:
        sys.exit(
            f"{command} failed:\n{(done.stdout + done.stderr).decode(errors='replace')}"
        )
    return done


def git(top, *args):
    return run("git", "-c", "protocol.file.allow=always", *args, cwd=top).stdout


def scribble(rng, top, count):
    for _ in range(count):
        path = top / (rng.choice(DIRS) + rng.choice(NAMES))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        kind = rng.random()
        if kind < 0.15:
            path.symlink_to(rng.choice(["a", "/nowhere", "../x"]))
        elif kind < 0.9:
            path.write_bytes(
                rng.randbytes(rng.choice([0, 5, 70000])) + b"\r\n" * rng.randrange(2)
            )
            path.chmod(rng.choice([0o644, 0o755, 0o600, 0o444]))


def commit(rng, top):
    scribble(rng, top, 5)
    git(top, "add", "-A")
    git(top, "commit", "-q", "--allow-empty", "-m", str(rng.random()))


def make_checkout(rng, base):
    """Returns the worktree to run in, and whether another worktree shares its refs."""
    top = base / "repo"
    formats = [
        "--object-format=" + rng.choice(["sha1", "sha256"]),
        "--ref-format=" + rng.choice(["files", "reftable"]),
    ]
    git(base, "init", "-q", *formats, top)
    (top / ".gitignore").write_text("*.log\n/build/\n")
    (top / ".gitattributes").write_text(rng.choice(["", "b.c text eol=crlf\n"]))
    commit(rng, top)
    git(top, "tag", "-a", "-m", "one", "v1")
    git(top, "checkout", "-qb", "topic")
    commit(rng, top)
    git(top, "checkout", "-qf", "main")
    commit(rng, top)
    if rng.random() < 0.5:
        git(top, "gc", "-q")
    shared = rng.random() < 0.4
    if shared:
        git(top, "worktree", "add", "-q", base / "linked")
        top = rng.choice([top, base / "linked"])
    if rng.random() < 0.4:
        git(base, "init", "-q", *formats, "lib")
        commit(rng, base / "lib")
        git(top, "submodule", "add", "-q", base / "lib", "sub")
    commit(rng, top)
    for _ in range(rng.randrange(3)):
        scribble(rng, top, 3)
        git(top, "stash", "-qu")
    scribble(rng, top, 4)
    git(top, "add", "-A")
    scribble(rng, top, 5)
    if (top / "sub").is_dir():
        scribble(rng, top / "sub", 2)
    for path in ("x.log", "build/out"):
        (top / path).parent.mkdir(exist_ok=True)
        (top / path).write_text(str(rng.random()))
    (top / "empty").mkdir(0o750)
    if rng.random() < 0.2:
        git(top, "update-index", "--split-index")
    return top, shared


def files_of(top, with_git):
    """Every name's type, mode and content. Of a git directory, all but objects and the index."""
    found = {}

    def visit(path, name):
        info = path.lstat()
        mode = stat.S_IMODE(info.st_mode)
        if stat.S_ISLNK(info.st_mode):
            found[name] = os.readlink(path)
        elif stat.S_ISDIR(info.st_mode) or stat.S_ISREG(info.st_mode):
            path.chmod(mode | 0o500) if mode & 0o400 == 0 else None
            found[name] = (mode, path.read_bytes() if path.is_file() else None)
            for child in [] if path.is_file() else os.listdir(path):
                in_git = ".git" in name.split("/")
                if child == ".git" and not with_git:
                    continue
                if not (in_git and child in ("objects", "index")):
                    visit(path / child, f"{name}/{child}")
            path.chmod(mode) if mode & 0o400 == 0 else None

    visit(top, ".")
    return found


def git_state(top, shared):
    """With another worktree, refs and stash entries that were added may be its own, and stay."""

    def ask(*args):
        return set(git(top, "--no-optional-locks", *args).splitlines())

    exact = {
        "index": ask("ls-files", "--stage"),
        "status": ask("status", "--porcelain", "--ignored", "-uall"),
        "head": ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"),
    }
    refs = {line for line in ask("for-each-ref") if not line.endswith(b"refs/stash")}
    lists = {"refs": refs, "stash": ask("stash", "list", "--format=%H %gs")}
    return (exact, lists) if shared else ({**exact, **lists}, {})


def require_equal(what, wanted, got):
    wrong = [key for key in {*wanted, *got} if wanted.get(key) != got.get(key)]
    if wrong:
        key = min(wrong)
        sys.exit(
            f"{what}: {sorted(wrong)}\n{wanted.get(key)!r:.900}\nbut\n{got.get(key)!r:.900}"
        )


def require_restored(what, top, shared, files, state):
    require_equal(what, files, files_of(top, not shared))
    exact, lists = git_state(top, shared)
    require_equal(what, state[0], exact)
    require_equal(what, state[1], {key: lists[key] & state[1][key] for key in lists})
    for checkout in (top, top / "sub"):
        if checkout.is_dir():
            git(checkout, "fsck", "--no-dangling")


def remove(path):
    run("chmod", "-R", "u+rwX", path, check=False)
    shutil.rmtree(path, ignore_errors=True)


def destroy(top, script):
    run("projbox", "--quiet", "sh", "-c", f"exec 2>/dev/null; {script}; true", cwd=top)


def random_case(seed):
    rng = random.Random(seed)
    base = HOME / f"case-{seed}"
    base.mkdir()
    top, shared = make_checkout(rng, base)
    state, files = git_state(top, shared), files_of(top, not shared)
    script = "; ".join(rng.sample(DESTRUCTION, rng.randrange(1, 6)))
    what = f"seed {seed}, after {shlex.quote(script)}"
    print(what, flush=True)
    destroy(top, script)
    destroyed = files_of(top, False)

    if b"nothing to undo" not in run("projbox", "undo", "--yes", cwd=top).stderr:
        require_restored(what, top, shared, files, state)
        run("projbox", "undo", "--yes", cwd=top)
        require_equal(f"{what}, and two undos", destroyed, files_of(top, False))
        run("projbox", "undo", "--yes", cwd=top)
    require_restored(f"{what}, and three undos", top, shared, files, state)
    remove(base)


def small_case():
    top = HOME / "small"
    git(HOME, "init", "-q", top)
    (top / "d").mkdir()
    (top / "d/clean").write_text("clean")
    (top / "edited").write_text("one")
    git(top, "add", "-A")
    git(top, "commit", "-qm", "one")
    git(top, "gc", "-q")
    shutil.rmtree(top / ".git/hooks")
    (top / ".git/hooks").mkdir()
    (top / "edited").write_text("two")
    (top / "link").symlink_to("edited")
    return top


def with_fault(process, fault, step, *command, cwd):
    """Returns None once the command has fewer steps."""
    hit = HOME.parent / "hit"
    hit.unlink(missing_ok=True)
    env = {
        **os.environ,
        "LD_PRELOAD": os.environ["BUILD"] + "/tests/preload/faults.so",
        "FAULT_PROCESS": process,
        "FAULT": fault,
        "FAULT_AT": str(step),
        "FAULT_HIT": str(hit),
    }
    done = run(*command, cwd=cwd, check=False, env=env)
    return done if hit.exists() else None


def faults(fault):
    top, state_dir = small_case(), HOME / ".local"
    state, files = git_state(top, False), files_of(top, True)
    destroy(top, "echo run >edited; rm -r d link; echo made >d; rm -rf .git")
    kept = HOME.parent / "kept.tar"
    run("tar", "-C", HOME, "-cf", kept, top.name, state_dir.name)
    for step in range(1, 1000):
        done = with_fault(
            "projbox-undo", fault, step, "projbox", "undo", "--yes", cwd=top
        )
        if not done:
            break
        if fault == "full" and done.returncode and b"No space left" not in done.stderr:
            sys.exit(f"step {step} does not name the cause: {done.stderr}")
        saves = json.loads(
            run("projbox", "changes", "--list", "--json", cwd=top).stdout
        )
        run("projbox", "undo", "--yes", saves[-1]["run"], cwd=top)
        require_restored(f"{fault} at step {step}", top, False, files, state)
        # What the run wrote is in the first of the undos' saves.
        saves = json.loads(
            run("projbox", "changes", "--list", "--json", cwd=top).stdout
        )
        run("projbox", "undo", "--yes", saves[-2]["run"], "edited", "d", cwd=top)
        if ((top / "edited").read_text(), (top / "d").read_text()) != (
            "run\n",
            "made\n",
        ):
            sys.exit(f"{fault} at step {step} lost the run's work")
        remove(top)
        remove(state_dir)
        run("tar", "-C", HOME, "-xpf", kept)
    print(step, "steps")
    sys.exit(step < 20)


def saving(fault):
    top = small_case()
    state, files = git_state(top, False), files_of(top, True)
    destroy(top, "rm edited")
    first = json.loads(run("projbox", "changes", "--json", cwd=top).stdout)["run"]
    for step in range(1, 1000):
        for name in "xyz":
            (top / name).write_text(f"{name} {step}")
        done = with_fault(
            "projbox-save", fault, step, "projbox", "echo", "ran", cwd=top
        )
        if not done:
            break
        saves = json.loads(
            run("projbox", "changes", "--list", "--json", cwd=top).stdout
        )
        warned = b"cannot be undone" in done.stderr
        if (
            done.returncode
            or done.stdout != b"ran\n"
            or warned == (saves[0]["run"] != first)
        ):
            sys.exit(f"{fault} at step {step}: {done}")
    run("projbox", "undo", "--yes", first, ".", cwd=top)
    require_restored(f"{fault} in saving", top, False, files, state)
    sys.exit(step < 5)


def ignores(seed):
    rng = random.Random(seed)
    top = HOME / f"ignores-{seed}"
    git(HOME, "init", "-q", top)
    parts = ["a", "b", "c.o", "*", "*.o", "**", "?", "[ab]", "d e", "d\\ e"]
    paths = [
        "/".join(
            rng.choices(["a", "b", "d e"], k=rng.randrange(3))
            + [rng.choice(["c.o", "f"])]
        )
        for _ in range(30)
    ]
    for place in (".gitignore", "a/.gitignore", ".git/info/exclude"):
        lines = [
            rng.choice(["", "", "!"])
            + rng.choice(["", "", "/"])
            + "/".join(rng.choices(parts, k=rng.randrange(1, 4)))
            + rng.choice(["", "", "/", " ", "\r"])
            for _ in range(4)
        ]
        (top / place).parent.mkdir(exist_ok=True)
        (top / place).write_text("\n".join(lines))
    for path in paths:
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text("x")
    listed = git(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    wanted = {path: path.encode() in listed.split(b"\0") for path in paths}
    destroy(top, "rm -r ./*")
    files = json.loads(run("projbox", "changes", "--json", cwd=top).stdout)["files"]
    got = {f["path"]: f["status"] == "ignored" for f in files if f["path"] in wanted}
    require_equal(f"seed {seed}", wanted, got)


def main(what, first, count=0):
    (HOME / ".config/projbox").mkdir(parents=True, exist_ok=True)
    (HOME / ".config/projbox/config.ini").write_text("[undo]\nkeep = 200\n")
    if what in ("faults", "saving"):
        {"faults": faults, "saving": saving}[what](first)
    for seed in range(int(first), int(first) + int(count)):
        {"random": random_case, "ignores": ignores}[what](seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
