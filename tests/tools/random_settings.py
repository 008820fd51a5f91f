"""Fills a home with random settings, and prints them as their own tools read them.

    random_settings.py write SEED
    random_settings.py read

A value holds KEPT and a number if it must survive redaction, and SECRET if it must not.
"""

import itertools
import pathlib
import random
import re
import subprocess
import sys

PYTHON = "python3 -c 'import json, sys, {0}; print(json.dumps({1}, indent=0))'"
SHELL = [
    "export A#=KEPT",
    "export A#_TOKEN=SECRET B#='KEPT'",
    'export A#_PASSWORD="a\nSECRET"; export C#="a KEPT"',
    "if true; then export A#_API_KEY=SECRET; fi",
    "f#() { export D#=KEPT; }; f#",
    "case a in a) export A#_SECRET=$'SECRET' E#=KEPT ;; esac",
    "export A#_URL=postgres://u:SECRET@db \\\n  F#=KEPT",
]

# Each file has its reader, its first line, and the spellings of its settings. # is a number.
FILES = {
    ".bashrc": ("bash -c '. \"$0\" && env'", "", SHELL),
    ".zshenv": ("zsh -c env", "", SHELL),
    ".config/fish/config.fish": (
        "fish -c env",
        "",
        ["set -gx A# KEPT", "set -gx A#_TOKEN 'SECRET'; set -gx B# KEPT"],
    ),
    ".config/git/config": (
        "git config -l -f",
        "[core]",
        [
            "a# = KEPT ; why",
            '[http "https://h#.test"]\n extraHeader = "Authorization: Bearer SECRET"\n b = KEPT',
            '[url "https://u:SECRET@h#.test/"]\n insteadOf = KEPT',
            '[sendemail]\n smtpPass = "SECRET"\n c# = "a \\"KEPT\\""',
        ],
    ),
    ".npmrc": (
        "npm config list --userconfig",
        "",
        ["@a#:registry = https://KEPT.test/", "//h#.test/:_authToken=SECRET", "; why"],
    ),
    ".config/pip/pip.conf": (
        PYTHON.format(
            "configparser as c",
            "(p := c.ConfigParser()).read(sys.argv[1]) and p._sections",
        ),
        "[global]",
        [
            "a# = KEPT",
            "[s#]",
            "u# =\n  https://u:SECRET@h.test\n  KEPT",
            "a#_password: SECRET",
        ],
    ),
    ".cargo/config.toml": (
        PYTHON.format("tomllib", 'tomllib.load(open(sys.argv[1], "rb"))'),
        "",
        [
            "[t#]\ntoken = '''\nSECRET'''\na = 'KEPT'",
            'i# = { token = "SECRET", url = "KEPT" }',
            'i# = { url = "KEPT", password = "SECRET" }',
            'l# = [\n  "https://u:SECRET@h.test",\n  "KEPT",\n]',
        ],
    ),
    ".yarnrc.yml": (
        "sh -c 'cd ~ && yarn config get npmScopes --json --no-redacted | jq .'",
        "npmScopes:\n  first:\n    npmRegistryServer: https://h.test",
        [
            "  a#:\n    npmAuthToken: SECRET\n    npmRegistryServer: 'https://KEPT.test'",
            '  a#:\n    npmAuthIdent: "u:SECRET"',
            "  a#: { npmRegistryServer: 'https://KEPT.test', npmAuthToken: SECRET }",
        ],
    ),
    ".m2/settings.xml": (
        PYTHON.format(
            "xml.etree.ElementTree as x",
            "list(x.parse(sys.argv[1]).getroot().itertext())",
        ),
        "<settings>",
        [
            "<a#>KEPT</a#>",
            "<servers><server><password>SECRET</password></server></servers>",
            "<p><gpg.passphrase><![CDATA[SECRET]]></gpg.passphrase><b>KEPT</b></p>",
        ],
    ),
}


def write(seed):
    random.seed(seed)
    numbers = itertools.count()
    for name, (_, first, spellings) in FILES.items():
        lines = [
            random.choice(spellings).replace("#", str(next(numbers))) for _ in range(12)
        ]
        last = ["</settings>"] if name.endswith(".xml") else []
        text = re.sub(
            "KEPT",
            lambda _: f"KEPT{next(numbers)}",
            "\n".join([first, *lines, *last, ""]),
        )
        path = pathlib.Path.home() / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def read():
    for name, (reader, _, _) in FILES.items():
        command = f"{reader} ~/{name}"
        printed = subprocess.run(
            command, shell=True, check=True, text=True, stdout=subprocess.PIPE
        )
        # A member's comma depends on whether another follows it.
        print(re.sub(",$", "", printed.stdout, flags=re.MULTILINE))


if sys.argv[1] == "write":
    write(sys.argv[2])
else:
    read()
