"""layouts_compare.py GROUP

Builds each layout of a group in tests/e2e/layouts.txt, and asks git and projbox for the worktree and
for each remote's URLs. They must agree, or differ exactly as the layout says.
"""

import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile

LAYOUTS = pathlib.Path(__file__).parent.parent / "e2e" / "layouts.txt"

PRELUDE = r"""
put() { file=$1; shift; mkdir -p "$(dirname "$file")"; printf '%s\n' "$@" >>"$file"; }
own() { put "$HOME/work/app/.git/config" "$@"; }
user() { put "$HOME/.gitconfig" "$@"; }
remote_in() { put "$1" '[remote "added"]' "url = https://added.test/${2-r}"; }
when() { remote_in ~/if.inc; user "[includeIf \"$1\"]" "path = $HOME/if.inc"; }
linked_work() { mv ~/work ~/disk; ln -s disk ~/work; cd ~/work/app; }
branch() { echo "ref: refs/heads/$1" >.git/HEAD; }
cd ~/work/app
"""

QUESTIONS = r"""
set +e
exec 2>/dev/null
projbox policy --json
echo '#git'
git rev-parse --show-toplevel || exit 0
git remote -v
"""


def read_layouts():
    for line in LAYOUTS.read_text().splitlines():
        if line.startswith("["):
            group = line.strip("[]")
        elif line and not line.startswith("#"):
            script, _, outcome = line.rpartition(" => ")
            yield group, script, outcome.partition(" because ")[0]


def describe(home, root, fetched, pushed):
    """The form of an outcome in layouts.txt. The usual checkout and its origin go unsaid."""
    words = [] if root == f"{home}/work/app" else [root.replace(home, "~")]
    words += sorted(f"fetch:{url}" for url in fetched - pushed)
    words += sorted(pushed - {"https://origin.test/r"})
    return " ".join(words).replace("https://", "") or "usual"


def gits_answer(home, text):
    if not text:
        return "refused"
    root, *lines = text.splitlines()
    urls = {"fetch": set(), "push": set()}
    for line in lines:
        url, _, kind = line.rpartition("\t")[2].rpartition(" ")
        # A local path needs no rule.
        if ":" in url:
            urls[kind.strip("()")].add(url)
    return describe(home, root, urls["fetch"], urls["push"])


def projboxs_answer(home, text):
    if not text:
        return "refused"
    policy = json.loads(text)
    urls = {"fetch": set(), "remote": set()}
    for rule in policy["rules"]:
        if rule["section"] == "git" and rule["key"] in urls:
            urls[rule["key"]].add(rule["value"])
    return describe(home, policy["worktree"], urls["fetch"], urls["remote"])


def make_template(home):
    app = f"{home}/work/app"
    subprocess.run(["git", "init", "-q", "--template=", app], check=True)
    for words in (
        "commit -q --allow-empty -m first",
        "remote add origin https://origin.test/r",
    ):
        subprocess.run(["git", "-C", app, *words.split()], check=True)
    shutil.copy(os.path.expanduser("~/.gitconfig"), home)


def ask(template, home, script):
    shutil.copytree(template, home)
    output = subprocess.run(
        ["bash", "-ec", PRELUDE + script + QUESTIONS],
        env={**os.environ, "HOME": home},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    ours, _, gits = output.partition("#git\n")
    return gits_answer(home, gits), projboxs_answer(home, ours)


def main(wanted):
    scratch = os.path.realpath(tempfile.mkdtemp(dir=os.environ["HOME"]))
    make_template(f"{scratch}/template")
    layouts = [layout for layout in read_layouts() if layout[0] == wanted]
    failures = 0
    for number, (_, script, expected) in enumerate(layouts):
        gits, ours = ask(f"{scratch}/template", f"{scratch}/{number}", script)
        found = gits if gits == ours else f"{gits} but {ours}"
        if found != expected:
            failures += 1
            print(f"{script}\n  expected: {expected}\n     found: {found}")
    print(f"{len(layouts)} layouts, {failures} wrong")
    return failures > 0 or not layouts


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
