"""gitdir_compare.py index|reftable GITDIR-TOOL

Changes scratch repositories at random, from fixed seeds. After each step projbox must read the same
index, or the same HEAD, as git does.
"""

import itertools
import os
import random
import subprocess
import sys

HASHES = {"sha1": "20", "sha256": "32"}


def run(*argv, stdin=""):
    result = subprocess.run(
        argv, input=stdin.encode(), stdout=subprocess.PIPE, check=True
    )
    return result.stdout.decode()


def git(*argv, stdin=""):
    return run("git", *argv, stdin=stdin)


def enter_new_repo(name, *options):
    path = os.path.join(os.environ["HOME"], name)
    git("init", "-q", "--template=", *options, path)
    os.chdir(path)
    git("commit", "-q", "--allow-empty", "-m", "first")
    return os.path.realpath(".git")


def random_path(rng):
    dirs = rng.choices(["a", "a.b", "a-b", "é \n", "d" * 200], k=rng.randrange(4))
    return "/".join([*dirs, "f" * rng.randint(1, 9) + str(rng.randrange(300))])


def index_entries():
    listed = git("ls-files", "-z", "--sparse", "--format=%(objectname) %(path)")
    return listed, [entry.split(" ", 1)[1] for entry in listed.split("\0")[:-1]]


def change_index(rng, names, blobs):
    """Long runs of neighbours, and scattered names, give both kinds of word in a bitmap."""
    files = sorted({name for name in names if not name.endswith("/")})
    start = rng.randrange(len(files) + 1)
    chosen = rng.choice(
        [files[start : start + 200], rng.sample(files, len(files) // 8)]
    )
    added = [random_path(rng) for _ in range(rng.choice([1, 300]))]
    lines = [f"100644 {rng.choice(blobs)} 0\t{name}" for name in added]
    mode = rng.choice(["0", "100644", "100755"])
    lines += [f"{mode} {rng.choice(blobs)} 0\t{name}" for name in chosen]
    git("update-index", "-z", "--index-info", stdin="\0".join(lines) + "\0")
    git("update-index", "-z", "--skip-worktree", "--stdin", stdin=added[0] + "\0")


def compare_index(tool):
    cases = itertools.product(HASHES, "24", ["whole", "split", "sparse"])
    for seed, (algorithm, version, layout) in enumerate(cases):
        rng = random.Random(seed)
        git_dir = enter_new_repo(f"index{seed}", f"--object-format={algorithm}")
        git("config", "core.splitIndex", str(layout == "split"))
        git("config", "splitIndex.maxPercentChange", rng.choice(["70", "100"]))
        git("config", "index.threads", rng.choice("13"))
        git("config", "index.skipHash", str(layout != "split" and version == "4"))
        git("update-index", "--index-version", version)
        blobs = [
            git("hash-object", "-w", "--stdin", stdin=text).strip() for text in "abc"
        ]
        names = []
        for step in range(10):
            change_index(rng, names, blobs)
            if step == 7:
                git("commit", "-qm", "more")
            if step == 9 and layout == "sparse":
                git("commit", "-qm", "more")
                git("reset", "-q", "--hard")
                git("sparse-checkout", "set", "--sparse-index", "a/a")
            elif step == 9:
                stages = "".join(
                    f"100644 {blobs[n]} {n + 1}\tconflict\n" for n in range(3)
                )
                git("update-index", "--index-info", stdin=stages)
            expected, names = index_entries()
            actual = run(tool, git_dir, HASHES[algorithm])
            assert sorted(actual.split("\0")) == sorted(expected.split("\0")), (
                seed,
                step,
            )
            assert names == [
                entry.split(" ", 1)[1] for entry in actual.split("\0")[:-1]
            ]
        assert any(name.endswith("/") for name in names) == (layout == "sparse"), seed


def change_refs(rng, commit, tag):
    """Names in capitals sort before HEAD, and can push it out of the first block."""
    action = rng.choice(
        ["switch", "switch", "detach", "branches", "capitals", "capitals", "pack"]
    )
    if action == "switch":
        git(
            "symbolic-ref",
            "HEAD",
            "refs/heads/" + "é/" * rng.randrange(20) + str(rng.random()),
        )
    elif action == "detach":
        git("update-ref", "--no-deref", "HEAD", commit)
    elif action == "pack":
        git("pack-refs")
    else:
        start = (
            "refs/tags/" if action == "branches" else rng.choice(["A", "HEAD", "ORIG"])
        )
        names = {start + "".join(rng.choices("ABC", k=4)) + "_HEAD" for _ in range(30)}
        lines = [
            rng.choice(
                [f"update {name} {commit}", f"update {name} {tag}", f"delete {name}"]
            )
            for name in sorted(names)
        ]
        git("update-ref", "--stdin", stdin="\n".join(lines) + "\n")


def compare_reftable(tool):
    for seed, (algorithm, size) in enumerate(
        itertools.product(HASHES, ["400", "4096", "1m"])
    ):
        rng = random.Random(seed)
        options = f"--object-format={algorithm}", "--ref-format=reftable"
        git_dir = enter_new_repo(f"reftable{seed}", *options)
        git("config", "reftable.blockSize", size)
        git("tag", "-am", "tag", "v1")
        commit, tag = git("rev-parse", "HEAD", "v1").split()
        for step in range(40):
            change_refs(rng, commit, tag)
            branch = git("branch", "--show-current").strip()
            expected = f"ref: refs/heads/{branch}" if branch else commit
            actual = run(tool, git_dir).strip()
            assert actual == expected, (
                seed,
                step,
                actual,
            )


{"index": compare_index, "reftable": compare_reftable}[sys.argv[1]](sys.argv[2])
