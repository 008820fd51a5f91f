"""A model of Seatbelt, for checking the output of `projbox profile` where there is no Mac.

It knows only the names that the profile is meant to use, and rejects what macOS's reader would.

    seatbelt.py PROFILE                          checks it
    seatbelt.py PROFILE OPERATION [KEY=VALUE]... prints allow or deny
    seatbelt.py PROFILE errno OPERATION [KEY=VALUE]...   prints the error, or allow
"""

import re
import sys
from collections import namedtuple

MAX_STRING = 1023
MAX_RULE_BYTES = 65535

FAMILIES = {
    "file-read*": "file-read-data file-read-metadata file-read-xattr",
    "file-write*": "file-write-data file-write-create file-write-unlink file-write-mode",
    "process-info*": "process-info-pidinfo process-info-listpids",
}
FAMILY_OF = {
    name: family for family, names in FAMILIES.items() for name in names.split()
}
OTHERS = """default process-exec process-fork file-map-executable pseudo-tty signal
    mach-priv-task-port mach-lookup mach-register ipc-sysv-shm
    ipc-posix-sem ipc-posix-shm ipc-sysv-sem sysctl-read
    sysctl-write iokit-open iokit-get-properties user-preference-read user-preference-write
    system-socket system-fcntl lsopen appleevent-send job-creation file-link file-clone file-ioctl
    network-outbound network-inbound network-bind file-test-existence system-fsctl"""
OPERATIONS = {*FAMILIES, *FAMILY_OF, *OTHERS.split()}

# (deny default) does not reach these. Where that is in doubt, the model assumes the worse.
ALLOWED_ANYWAY = {"process-info*", "system-fcntl", "file-map-executable", "file-clone"}
ALLOWED_ANYWAY.add("file-test-existence")

# Filters that compare one property of a request with a string, a number or one of these symbols.
PROPERTIES = {
    "global-name": str,
    "sysctl-name": str,
    "iokit-registry-entry-class": str,
    "extension": str,
    "ioctl-command": int,
    "fcntl-command": int,
    "socket-protocol": int,
    "target": {"self", "same-sandbox"},
    "socket-domain": {"AF_UNIX", "AF_SYSTEM"},
    "vnode-type": {"DIRECTORY", "SOCKET"},
}

TOKEN = re.compile(r"""\s+|;[^\n]*|[()']|"(?:[^"\\\n]|\\["\\])*"|[\w*?-]+""", re.ASCII)
Rule = namedtuple("Rule", "error operations filters")


class Rejected(Exception):
    """macOS would refuse the profile, or would not read it as it is meant."""


class Symbol(str):
    pass


def require(condition, problem):
    if not condition:
        raise Rejected(problem)


def read_forms(text):
    stack = [[]]
    at = 0
    while at < len(text):
        match = TOKEN.match(text, at)
        require(match, f"cannot read {text[at : at + 30]!r}")
        token, at = match.group(), match.end()
        if token == "(":
            stack.append([])
        elif token == ")":
            require(len(stack) > 1, "a ) too many")
            form = stack.pop()
            stack[-1].append(form)
        elif token[0] == '"':
            require(len(token) - 2 <= MAX_STRING, "a string is too long")
            stack[-1].append(re.sub(r"\\(.)", r"\1", token[1:-1]))
        elif token.isdigit():
            stack[-1].append(int(token))
        elif not token.isspace() and token[0] != ";":
            stack[-1].append(Symbol(token))
    require(len(stack) == 1, "a ) is missing")
    return stack[0]


def read_parameters(text):
    def unescape(value):
        raw = re.sub(rb"\\x(\w\w)", lambda m: bytes([int(m[1], 16)]), value.encode())
        return raw.decode(errors="surrogateescape")

    return {
        name: unescape(value)
        for name, value in re.findall(r"^; -D(\w+)=(.*)$", text, re.MULTILINE)
    }


def regex_filter(key, pattern):
    bare = re.sub(r"\\[]^[]|\[[^]]+\]", "", pattern)
    require(
        pattern.isascii() and not re.search(r"\(\?|[\\{]", bare),
        f"doubtful regex {pattern}",
    )
    compiled = re.compile(pattern.encode(), re.DOTALL)
    return lambda request: (
        key in request
        and bool(compiled.search(request[key].encode(errors="surrogateescape")))
    )


def address_filter(side, protocol, address):
    require(protocol in ("ip", "tcp", "udp"), f"unknown protocol {protocol}")
    require(
        re.fullmatch(r"(localhost|\*):(\*|[1-9]\d*)", address), f"bad address {address}"
    )
    host, port = address.split(":")

    def matches(request):
        if protocol != request.get("protocol") and (
            protocol != "ip" or "protocol" not in request
        ):
            return False
        # A socket that is not bound yet matches every local address.
        if side not in request:
            return side == "local"
        asked_host, asked_port = request[side].split(":")
        return host in ("*", asked_host) and port in ("*", asked_port)

    return matches


class Profile:
    def __init__(self, text, parameters=None):
        self.parameters = parameters or read_parameters(text)
        self.rules = []
        self.path_bytes = 0
        forms = read_forms(text)
        require(forms[:1] == [["version", 1]], "the version is missing")
        for form in forms[1:]:
            if form[0] == "if":
                require(
                    form[1][:2] == ["defined?", "'"] and len(form) == 3,
                    "unknown condition",
                )
                form = form[2]
            self.add_rule(*form)

    def add_rule(self, action, *parts):
        require(action in ("allow", "deny"), f"unbound variable {action}")
        operations = {part for part in parts if isinstance(part, Symbol)}
        require(
            operations and operations <= OPERATIONS, f"unbound variable in {operations}"
        )
        forms = [part for part in parts if not isinstance(part, Symbol)]
        tags = [form for form in forms if form[:2] == ["with", "message"]]
        require(
            len(tags) == (action == "deny"),
            f"a deny, and only a deny, has a tag: {parts}",
        )
        error = None
        if action == "deny":
            tags.append(["with", "errno", "ENOENT"])
            error = "ENOENT" if tags[-1] in forms else "EPERM"
        self.path_bytes = 0
        filters = [self.filter(*form) for form in forms if form not in tags]
        require(self.path_bytes <= MAX_RULE_BYTES, "a rule is too large")
        self.rules.append(Rule(error, operations, filters))

    def path(self, argument):
        if isinstance(argument, list):
            require(
                argument[0] == "param" and argument[1] in self.parameters,
                f"no {argument}",
            )
            argument = self.parameters[argument[1]]
        else:
            require(argument.startswith("/dev/"), f"{argument} should be a parameter")
        names = argument.split("/")
        is_clean = argument == "/" or not (names[0] or {"", ".", ".."} & set(names[1:]))
        require(is_clean, f"{argument} would never match")
        self.path_bytes += len(argument)
        return argument.lower()

    def path_filter(self, name, argument):
        path = self.path(argument)
        below = {"literal": (), "subpath": path.rstrip("/") + "/", "prefix": path}[name]
        return lambda request: (
            (asked := request.get("path", "").lower()) == path
            or asked.startswith(below)
        )

    def filter(self, name, *arguments):
        require(arguments, f"{name} has no argument")
        if name in ("literal", "subpath", "prefix"):
            return self.path_filter(name, *arguments)
        if name == "regex":
            return regex_filter("path", *arguments)
        if name == "sysctl-name-regex":
            return regex_filter("sysctl-name", *arguments)
        if name == "global-name-prefix":
            return lambda request: request.get("global-name", "").startswith(arguments)
        if name == "xpc-service-name-prefix":
            return lambda request: (
                "xpc" in request and request["xpc"].startswith(arguments[0])
            )
        if name == "require-all":
            parts = [self.filter(*form) for form in arguments]
            return lambda request: all(part(request) for part in parts)
        if name == "require-not":
            require(len(arguments) == 1, "require-not takes one filter")
            part = self.filter(*arguments[0])
            return lambda request: not part(request)
        if name in ("local", "remote") and arguments[0] == "unix-socket":
            return self.filter(*arguments[1])
        if name in ("local", "remote"):
            return address_filter(name, *arguments)
        if name == "fsctl-command":
            require(all(form[0] == "_IO" for form in arguments), "a command needs _IO")
            return lambda request: (
                request.get(name) in [f"{g}{n}" for _, g, n in arguments]
            )
        require(name in PROPERTIES, f"unbound variable {name}")
        kind = PROPERTIES[name]
        for value in arguments:
            known = value in kind if isinstance(kind, set) else type(value) is kind
            require(known, f"unbound variable {value}")
        return lambda request: request.get(name) in map(str, arguments)

    def allows(self, operation, request):
        return not self.error(operation, request)

    def error(self, operation, request):
        """The specific operation first, then its wildcard. Within each the last filtered rule that
        matches decides, and an unfiltered one is only the fallback."""
        require(operation in OPERATIONS, f"unknown operation {operation}")
        names = [operation, FAMILY_OF.get(operation)]
        for name in [*names, "default"]:
            if name == "default" and ALLOWED_ANYWAY.intersection(names):
                break
            rules = [rule for rule in self.rules if name in rule.operations]
            deciding = [
                rule for rule in rules if any(test(request) for test in rule.filters)
            ]
            deciding = deciding or [rule for rule in rules if not rule.filters]
            if deciding:
                return deciding[-1].error
        return None


def load(path):
    with open(path, encoding="utf-8") as file:
        return Profile(file.read())


def main(path, operation=None, *properties):
    try:
        profile = load(path)
        if operation == "errno":
            request = dict(item.split("=", 1) for item in properties[1:])
            print(profile.error(properties[0], request) or "allow")
        elif operation:
            request = dict(item.split("=", 1) for item in properties)
            print("allow" if profile.allows(operation, request) else "deny")
    except Rejected as problem:
        sys.exit(f"rejected: {problem}")


if __name__ == "__main__":
    main(*sys.argv[1:])
