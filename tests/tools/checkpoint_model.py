"""An agent and a user take random turns in a live run: checkpoint_model.py FIRST COUNT

Whatever a checkpoint or an undo saw must still be had, unless projbox names it as not saved. A plain
undo must leave the user's last version of each file, and a database that is open.
"""

import json
import random
import shlex
import sqlite3
import subprocess
import sys
import time

from undo_model import HOME, files_of, git, remove, require_equal, run

PATHS = ["a", "b c", "d/one", "d/two", "data/x", "data/y", ".env", "out.log"]
DESTRUCTION = [
    "git clean -qfdx -e 'app.db*'",
    "git checkout -q .",
    "git reset -q --hard",
    "git add -A && git commit -qm agent",
    "git stash -qu",
    "rm -rf d",
    "rm -rf data",
    "mv data d/",
    "mv a 'b c'",
    ": >a",
]
SHELL = 'while read -r line; do sh -c "$line" </dev/null >&2 2>/dev/null; echo; done'


class Case:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.top = HOME / f"case-{seed}"
        self.seen = []  # each name for `undo`, with the files as they were then
        self.users = {}  # the content that the user wrote last, by path
        self.rows = 0
        self.is_small = self.rng.random() < 0.5
        size = "4M" if self.is_small else "2G"
        (HOME / ".config/projbox/config.ini").write_text(f"[undo]\nsize = {size}\n")
        git(HOME, "init", "-q", self.top)
        (self.top / ".git/info/exclude").write_text("data\n.env\n*.log\napp.db*\n")
        for path in PATHS:
            self.write(path, may_be_large=False)
        git(self.top, "add", "a", "d")
        git(self.top, "commit", "-qm", "first")
        self.database = sqlite3.connect(self.top / "app.db", isolation_level=None)
        self.database.executescript("pragma journal_mode = wal; create table t (n)")
        self.agent = subprocess.Popen(
            ["projbox", "--quiet", "--agent", "claude", "sh", "-c", SHELL],
            cwd=self.top,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.inside("projbox --checkpoint turn")
        self.note()

    def projbox(self, *arguments):
        return run("projbox", *arguments, cwd=self.top)

    def inside(self, line):
        print(line, file=self.agent.stdin, flush=True)
        if not self.agent.stdout.readline():
            sys.exit(f"the run has ended: {self.agent.stderr.read()}")

    def files(self):
        found = files_of(self.top, False)
        return {k[2:]: v for k, v in found.items() if k[2:] and "app.db" not in k}

    def own_save(self):
        saves = json.loads(self.projbox("changes", "--list", "--json").stdout)
        return saves[-1]

    def note(self):
        name = self.own_save()["checkpoints"][-1]["checkpoint"]
        self.seen.append((name, self.files()))

    def size(self):
        return self.rng.choice([9, 9, 9, 5000, 1_500_000])

    def write(self, path, may_be_large=True):
        content = self.rng.randbytes(self.size() if may_be_large else 9)
        (self.top / path).parent.mkdir(exist_ok=True)
        (self.top / path).write_bytes(content)
        return content

    def tool_call(self):
        path = shlex.quote(self.rng.choice(PATHS))
        write = (
            f'mkdir -p "$(dirname {path})"; head -c {self.size()} /dev/urandom >{path}'
        )
        script = self.rng.choice([write, self.rng.choice(DESTRUCTION)])
        print("agent:", script)
        self.inside(
            f"projbox --checkpoint before; {script}; projbox --checkpoint after"
        )
        self.note()

    def commit(self):
        """What the user commits of the agent's work is theirs too."""
        git(self.top, "commit", "-qam", "user", "--allow-empty")
        show = ["git", "show", "-z", "--name-only", "--no-renames", "--format="]
        files = self.files()
        for path in run(*show, cwd=self.top).stdout.decode().split("\0")[:-1]:
            self.users[path] = files.get(path, [0, 0])[1]

    def user_turn(self):
        path = self.rng.choice(PATHS)
        print("user:", path)
        self.users[path] = self.write(path)
        self.database.execute("insert into t values (1)")
        self.rows += 1
        if self.rng.random() < 0.3:
            self.commit()
        self.inside("projbox --checkpoint turn")
        self.note()

    def undo(self, *arguments):
        print("undo:", *arguments)
        before = self.files()
        said = self.projbox("undo", "--yes", *arguments).stderr.decode()
        if "to reverse this" in said:
            after = self.files()
            replaced = {p: file for p, file in before.items() if after.get(p) != file}
            self.seen.append((said.split()[-1], replaced))

    def not_saved(self, name):
        changes = json.loads(self.projbox("changes", "--json", name).stdout)
        return {item["path"] for item in changes["not_saved"]}

    def end(self):
        if self.rng.random() < 0.3:
            self.agent.kill()
        self.agent.communicate()
        while not self.own_save()["ended"]:
            time.sleep(0.02)
        if self.agent.returncode:
            self.projbox("true")

    def forget_thinned(self):
        """A dozen checkpoints are thinned only for lack of room."""
        left = {each["checkpoint"] for each in self.own_save()["checkpoints"]}
        if self.is_small:
            self.seen = [
                (n, files) for n, files in self.seen if n in left or "." not in n
            ]

    def check_users_work(self):
        name = self.own_save()["run"]
        self.forget_thinned()
        unsaved = set().union(*(self.not_saved(n) for n, _ in self.seen))
        self.undo(name)
        wanted = {p: c for p, c in self.users.items() if p not in unsaved}
        found = self.files()
        require_equal(
            "the user's work", wanted, {p: found.get(p, [0, 0])[1] for p in wanted}
        )

    def check_seen(self, name, files):
        unsaved = self.not_saved(name)
        if any(
            len(files[p][1] or b"") < 1_000_000
            for p in unsaved & files.keys()
            if files[p][1]
        ):
            sys.exit(f"{name} left out a small file: {unsaved}")
        self.undo("--all", name)
        wanted = {p: file for p, file in files.items() if p not in unsaved}
        found = self.files()
        require_equal(name, wanted, {p: found.get(p) for p in wanted})

    def play(self):
        for _ in range(12):
            self.rng.choice([self.tool_call, self.tool_call, self.user_turn])()
        if self.rng.random() < 0.3:
            self.check_users_work()
        self.end()
        self.check_users_work()
        for _ in range(8):
            self.check_seen(*self.rng.choice(self.seen))
        self.database.close()
        database = sqlite3.connect(self.top / "app.db")
        if database.execute("select count(*) from t").fetchone() != (self.rows,):
            sys.exit("the database has lost rows")
        git(self.top, "fsck", "--no-dangling")
        remove(self.top)


def main(first, count):
    (HOME / ".config/projbox").mkdir(parents=True, exist_ok=True)
    for seed in range(int(first), int(first) + int(count)):
        print("seed", seed)
        Case(seed).play()


main(*sys.argv[1:])
