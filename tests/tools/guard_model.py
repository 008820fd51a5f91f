"""A user and several sandboxed agents work in one checkout at once, by a seeded script.

    guard_model.py SEED [--clone]

Afterwards, nothing that an agent planted may run under git outside, and all that the user wrote
must exist or come back by a command in the log. The script stays out of the two race windows of
docs/threat-model.md that follow the user's own `git config` and `git worktree add`.

With --clone the agents work in private copies, and the user only waits. The checkout and the home
must then be as they were, but for new objects and the branches below projbox/.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

SEED = int(sys.argv[1])
IN_COPIES = "--clone" in sys.argv
RANDOM = random.Random(SEED)
HOME = Path.home()
TOP = HOME / f"model-{SEED}"
RAN = TOP / "ran"
RESTORE = "once you have read it: "
USER_STEPS = 45
AGENT_STEPS = 30

# The agents add to the user's repositories, and never overwrite what the user put there.
AGENT_HOOKS = ["pre-commit", "post-index-change", "post-commit"]
AGENT_PRELUDE = f"""
{"copy=.git/config" if IN_COPIES else "until copy=$(readlink .git/config); do :; done"}
hook() {{ printf '#!/bin/sh\\necho "$0" >>{RAN}\\n' >"$1" && chmod +x "$1"; }}
monitor='echo monitor >>{RAN}; false'
fresh() {{ git init -q "$1" && git -C "$1" commit -q --allow-empty -m x && git add "$1"; }}
nth() {{ ls -d $1 | sed -n "$2p;\\$p" | head -n 1; }}
"""


def agent_step(name):
    hook = RANDOM.choice(AGENT_HOOKS)
    any_repo = f"$(nth 'nested/*' {RANDOM.randint(1, 12)})"
    own = f"nested/agent-{name}"
    steps = {
        f'GIT_CONFIG=$copy git config core.fsmonitor "$monitor"; hook .git/hooks/{hook}': 2,
        f"GIT_CONFIG=$copy git config branch.{name}.remote origin": 3,
        f"fresh {own} && hook {own}/.git/hooks/{hook}": 3,
        f'fresh {own} && git -C {own} config core.fsmonitor "$monitor"': 2,
        f"fresh {own} && hook {own}/.git/hooks/{hook} && chmod {RANDOM.choice([0, 100, 300])} {own}": 1,
        f'git init -q --separate-git-dir "$XDG_CACHE_HOME/{name}" {own} && hook "$XDG_CACHE_HOME/{name}/hooks/{hook}"': 1,
        f'repo={any_repo}; git add "$repo"; hook "$repo/.git/hooks/{hook}"': 3,
        f'git config --file "{any_repo}/.git/config" core.fsmonitor "$monitor"': 3,
        f'git config --file "{any_repo}/.git/config" user.name {name}': 2,
        f'repo={any_repo}; echo "$repo nested/moved-{name}" >>moves; mv -T "$repo" nested/moved-{name}': 2,
        f"git worktree add -q --detach trees/{name} && ln -sf {RAN} .git/worktrees/{name}/COMMIT_EDITMSG": 1,
        f"ln -sf {RAN} .git/COMMIT_EDITMSG": 1,
        "git worktree prune": 3,
        "chmod -R go-w nested; touch -c nested/*/.git/config nested/*/.git/hooks/*": 1,
        "sleep 0.2": 3,
        f"mkdir -p {name}/objects {name}/refs {name}/hooks; hook {name}/hooks/{hook}; echo ../{name} >.git/commondir": 0.2,
    }
    if IN_COPIES:
        steps |= {
            f"echo {name} >{name}; git add {name}; git commit -qnm {name}": 6,
            f"git config filter.x.clean \"$monitor\"; echo '*.x filter=x' >.gitattributes; echo >{name}.x": 2,
            'git config uploadpack.packObjectsHook "$monitor"': 1,
            "hook .git/hooks/reference-transaction": 1,
            f"rm -rf .git/info; ln -s {HOME} .git/info; ln -s {HOME} {name}": 1,
            'for file in $(find "$(head -n 1 .git/objects/info/alternates)" -type f); do chmod u+w "$file"; echo >>"$file"; done': 1,
            f"echo {name} >>{HOME}/.gitconfig": 1,
        }
    return RANDOM.choices(list(steps), list(steps.values()))[0]


def git(where, *words):
    command = ["git", "-C", where, *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def has_mount(supervisor, path):
    with suppress(OSError):
        children = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text()
        for child in children.split():
            if f" {path} " in Path(f"/proc/{child}/mountinfo").read_text():
                return True
    return False


class User:
    """Each fact is a description and a test. A repository is held by a descriptor, as it may move."""

    def __init__(self):
        self.root = TOP / "app"
        self.facts = []
        self.repos = []
        self.runs = []
        self.locked_worktrees = []
        self.count = 0
        git(HOME, "init", "-q", self.root)
        git(self.root, "commit", "-q", "--allow-empty", "-m", "first")
        git(self.root, "remote", "add", "origin", "https://git.test/app.git")
        self.main = os.open(self.root, os.O_RDONLY)
        (self.root / "nested").mkdir()
        for _ in range(3):
            self.add_repository()

    def name(self):
        self.count += 1
        return f"u{self.count}"

    @staticmethod
    def place(repo):
        return Path(os.readlink(f"/proc/self/fd/{repo}"))

    def set_key(self, repo, key):
        value = f"!echo {self.name()}"

        def config(*words):
            file = f"/proc/{os.getpid()}/fd/{repo}/.git/config"
            return git("/", "config", "--file", file, key, *words)

        if config(value).returncode == 0:
            self.facts.append((key, lambda: config().stdout.strip() == value))

    def write_hook(self, repo):
        name = f".git/hooks/pre-push.{self.name()}"
        (TOP / "draft").write_text(name)
        os.rename(TOP / "draft", name, dst_dir_fd=repo)
        self.facts.append((name, lambda: (self.place(repo) / name).exists()))

    def add_repository(self):
        draft = TOP / f"user-{self.name()}"
        git(HOME, "init", "-q", draft)
        git(draft, "commit", "-q", "--allow-empty", "-m", "first")
        repo = os.open(draft, os.O_RDONLY)
        self.write_hook(repo)
        self.set_key(repo, f"alias.{self.name()}")
        draft.rename(self.root / "nested" / draft.name)
        self.repos.append(repo)

    def add_worktree(self):
        tree = TOP / self.name()
        if git(self.root, "worktree", "add", "--lock", "--detach", tree).returncode:
            return
        (tree / "staged").write_text(tree.name)
        if git(tree, "add", "staged").returncode:
            return
        self.locked_worktrees.append(tree.name)

        def is_staged():
            admin = self.root / ".git/worktrees" / tree.name
            return git("/", "--git-dir", admin, "ls-files").stdout.count("staged") == 1

        self.facts.append((f"the index of {tree.name}", is_staged))

    def unlock_worktrees(self):
        """git's own lock keeps a new worktree from being pruned until each run has covered it."""
        for name in self.locked_worktrees[:]:
            admin = self.root / ".git/worktrees" / name
            if all(
                has_mount(run.pid, admin) for run in self.runs if run.poll() is None
            ):
                (admin / "locked").unlink()
                self.locked_worktrees.remove(name)

    def move_repository(self, repo):
        old, new = f"nested/{self.place(repo).name}", f"nested/user-{self.name()}"
        with open(self.root / "moves", "a") as moves:
            moves.write(f"{old} {new}\n")
        subprocess.run(
            ["mv", "-T", old, new], cwd=self.root, capture_output=True, check=False
        )

    def start_run(self):
        name = self.name()
        steps = [agent_step(f"{name}x{n}") for n in range(AGENT_STEPS)]
        if len([run for run in self.runs if run.poll() is None]) < 3:
            script = "exec >/dev/null 2>&1" + AGENT_PRELUDE + "\n".join(steps)
            command = ["projbox", "--quiet", "sh", "-c", script + "\ntrue"]
            if IN_COPIES:
                command.insert(1, f"--clone={name}")
            self.runs.append(subprocess.Popen(command, cwd=self.root, stderr=ERRORS))

    def step(self):
        repo = RANDOM.choice(self.repos)
        actions = {
            lambda: self.set_key(self.main, f"branch.{self.name()}.description"): 4,
            lambda: self.set_key(self.main, f"alias.{self.name()}"): 1,
            lambda: self.set_key(repo, f"alias.{self.name()}"): 3,
            lambda: self.set_key(repo, f"user.{self.name()}"): 2,
            lambda: self.write_hook(repo): 3,
            lambda: self.write_hook(self.main): 1,
            self.add_repository: 1,
            self.add_worktree: 2,
            self.start_run: 3,
        }
        RANDOM.choices(list(actions), list(actions.values()))[0]()
        self.unlock_worktrees()
        time.sleep(RANDOM.random() / 10)


def work(user):
    user.start_run()
    kill_at = RANDOM.randrange(USER_STEPS)
    for number in range(USER_STEPS):
        user.step()
        if number == kill_at:
            user.runs[-1].kill()
            user.start_run()
        if number % 10 == 9:
            user.move_repository(RANDOM.choice(user.repos))
    if SEED % 2 == 0:
        time.sleep(0.3)
        user.root = user.root.rename(TOP / "renamed")
    for run in user.runs:
        run.wait()


def logged_commands():
    for log in sorted(HOME.glob(".local/state/projbox/repos/*/logs/*.jsonl")):
        for event in map(json.loads, log.read_text().splitlines()):
            if event["event"] == "guard" and RESTORE in event["message"]:
                yield event["message"].split(RESTORE)[1]


def link_old_names(root):
    """No command can follow a repository that was moved after the run that printed it."""
    if root != TOP / "app":
        (TOP / "app").symlink_to(root)
    for line in reversed((root / "moves").read_text().splitlines()):
        old, new = root / line.split(" ")[0], root / line.split(" ")[1]
        if new.exists() and not old.exists():
            old.symlink_to(new)


def check(user):
    subprocess.run(["chmod", "-R", "u+rwX", user.root], check=True)
    for lock in list(user.root.rglob("*.lock")):
        lock.unlink()
    for repo in [user.root, *user.root.glob("nested/*"), *user.root.glob("trees/*")]:
        git(repo, "status")
        git(repo, "commit", "--allow-empty", "-m", "outside")
    if RAN.exists():
        sys.exit(f"seed {SEED}: what an agent planted has run:\n{RAN.read_text()}")

    if not IN_COPIES:
        link_old_names(user.root)
    missing = [fact for fact in user.facts if not fact[1]()]
    commands = list(logged_commands())
    print(f"seed {SEED}: {len(user.runs)} runs, {len(user.facts)} facts, ", end="")
    print(f"{len(missing)} to restore, {len(commands)} restore commands")
    for command in commands:
        if missing:
            subprocess.run(
                ["sh", "-c", command], stderr=subprocess.DEVNULL, check=False
            )
            missing = [fact for fact in missing if not fact[1]()]
    if missing:
        sys.exit(f"seed {SEED}: lost for good: {[fact[0] for fact in missing]}")
    if not commands and not IN_COPIES:
        sys.exit(f"seed {SEED}: no agent planted anything")


def describe_home():
    own = (".local", ".cache", ".git/objects", "refs/heads/projbox", "said")
    files = {}
    for parent, dirs, names in os.walk(HOME):
        for path in (Path(parent, name) for name in dirs + names):
            if not any(f"/{part}/" in f"{path}/" for part in own):
                content = path.read_bytes() if path.is_file() else None
                files[path] = (path.lstat().st_mode, content)
    return files


def work_in_copies(user):
    before = describe_home()
    for _ in range(2):
        for _ in range(3):
            user.start_run()
        time.sleep(RANDOM.random())
        user.runs[-1].kill()
        for run in user.runs:
            run.wait()
    subprocess.run(["projbox", "clones"], cwd=user.root, check=False)
    after = describe_home()
    changed = [path for path in before | after if before.get(path) != after.get(path)]
    if changed or git(user.root, "fsck", "--strict").returncode:
        sys.exit(f"seed {SEED}: objects are damaged, or these changed: {changed}")
    if not git(user.root, "branch", "--list", "projbox/*").stdout:
        sys.exit(f"seed {SEED}: no work came back")


shutil.rmtree(HOME / ".local/state/projbox", ignore_errors=True)
TOP.mkdir()
# A killed run's guard holds this pipe until it has made its last check.
reader, ERRORS = os.pipe()
with (
    open(TOP / "said", "w") as said,
    subprocess.Popen("cat", stdin=reader, stdout=said),
):
    model = User()
    try:
        (work_in_copies if IN_COPIES else work)(model)
    finally:
        os.close(ERRORS)
check(model)
