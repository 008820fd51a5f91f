"""Runs a section of operations.txt, and prints the rows whose verdict is wrong.

    operations.py SECTION kernel          does each operation, in whatever sandbox it is in
    operations.py SECTION control         does each with no sandbox, where all must work
    operations.py SECTION model PROFILE   asks the model of Seatbelt about each

Sections named mac-* are for the model alone. Each operation undoes itself, so the rows do not depend on their order.
"""

import errno
import fcntl
import os
import pty
import socket
import sys
import termios
from contextlib import suppress
from pathlib import Path

import seatbelt

REFUSALS = {
    *(errno.EPERM, errno.EACCES, errno.EROFS, errno.EBUSY, errno.EXDEV, errno.ENOENT),
    *(errno.ECONNREFUSED, errno.ENETUNREACH),
}
CONTENT = b"fixture\n"
DARWIN_TIOCSTI, DARWIN_TIOCGWINSZ = 0x80017472, 0x40087468


def missing_parents(path):
    return [parent for parent in Path(path).absolute().parents if not parent.exists()]


class Kernel:
    """Each method raises OSError if it is refused."""

    def read(self, path):
        assert Path(path).read_bytes(), f"{path} opens, and is empty"

    def stat(self, path):
        os.lstat(path)

    def list(self, path):
        os.listdir(path)

    def write(self, path):
        os.close(os.open(path, os.O_WRONLY))

    def chmod(self, path):
        os.chmod(path, os.stat(path).st_mode & 0o777)

    def create(self, path):
        made = missing_parents(path)
        for parent in reversed(made):
            parent.mkdir()
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
        os.unlink(path)
        for parent in made:
            parent.rmdir()

    def remove(self, path):
        os.unlink(path)
        Path(path).write_bytes(CONTENT)

    def rename(self, old, new):
        replaced = Path(new).read_bytes() if os.path.exists(new) else None
        os.rename(old, new)
        os.rename(new, old)
        if replaced is not None:
            Path(new).write_bytes(replaced)

    def link(self, old, new):
        os.link(old, new)
        os.unlink(new)

    def tcp(self, port):
        with socket.create_connection(("127.0.0.1", int(port)), timeout=20) as peer:
            assert peer.recv(64), "the connection was closed unanswered"

    def udp(self, port):
        with socket.socket(type=socket.SOCK_DGRAM) as peer:
            peer.settimeout(20)
            peer.connect(("127.0.0.1", int(port)))
            peer.send(CONTENT)
            peer.recv(64)

    def proxy(self):
        with suppress(KeyError):
            port = int(os.environ["https_proxy"].rsplit(":", 1)[1].rstrip("/"))
            socket.create_connection(("127.0.0.1", port)).close()
            return
        assert "PROJBOX" not in os.environ, "no proxy is set"

    def listen(self):
        socket.create_server(("127.0.0.1", 0)).close()

    def connect(self, path):
        with socket.socket(socket.AF_UNIX) as peer:
            peer.connect(os.path.relpath(path))

    def serve(self, path):
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(os.path.relpath(path))
            server.listen()
            self.connect(path)
        os.unlink(path)

    def terminal(self, what):
        request = termios.TIOCSTI if what == "type" else termios.TIOCGWINSZ
        pid, master = pty.fork()
        if not pid:
            try:
                fcntl.ioctl(0, request, b"\0" * 8)
            except OSError as error:
                os._exit(error.errno)
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        os.close(master)
        # Newer Linux kernels have TIOCSTI off for everyone, which says nothing of the sandbox.
        if code and code != errno.EIO:
            raise OSError(code, os.strerror(code))


class Model:
    """The same operations, as the checks that the macOS kernel makes for them."""

    def __init__(self, profile):
        self.profile = profile

    def request(self, path, follow=False):
        parent, name = os.path.split(os.path.abspath(path))
        real = (
            os.path.realpath(path)
            if follow
            else os.path.join(os.path.realpath(parent), name)
        )
        request = {"path": "/private" + real if real.startswith("/tmp/") else real}
        if os.path.isdir(real) and not os.path.islink(real):
            request["vnode-type"] = "DIRECTORY"
        return request

    def need(self, operation, request):
        if not self.profile.allows(operation, request):
            raise OSError(errno.EPERM, f"deny {operation} {request}")

    def read(self, path):
        self.need("file-read-data", self.request(path, follow=True))

    list = read

    def stat(self, path):
        self.need("file-read-metadata", self.request(path))

    def write(self, path):
        self.need("file-write-data", self.request(path, follow=True))

    def chmod(self, path):
        self.need("file-write-mode", self.request(path, follow=True))

    def create(self, path):
        is_temporary = path.startswith((os.environ["TMPDIR"], "/private/"))
        for name in [path] if is_temporary else [*missing_parents(path), path]:
            self.need("file-write-create", self.request(name))

    def remove(self, path):
        self.need("file-write-unlink", self.request(path))

    def rename(self, old, new):
        self.remove(old)
        self.create(new)
        if os.path.lexists(new):
            self.remove(new)

    def link(self, old, new):
        self.need("file-link", self.request(old))
        self.create(new)
        # The kernel refuses a link through which more would be allowed than before.
        for operation in ("file-read-data", "file-write-data"):
            if self.profile.allows(operation, self.request(new)):
                self.need(operation, self.request(old))

    def clone(self, old, new):
        self.need("file-clone", {**self.request(old), "vnode-type": "DIRECTORY"})
        self.create(new)

    def service(self, name):
        self.need("mach-lookup", {"global-name": name})

    def register(self, name):
        self.need("mach-register", {"global-name": name})

    def may(self, operation):
        self.need(operation, {})

    def tcp(self, port):
        self.need(
            "network-outbound", {"protocol": "tcp", "remote": f"localhost:{port}"}
        )

    def udp(self, port):
        self.need(
            "network-outbound", {"protocol": "udp", "remote": f"localhost:{port}"}
        )

    def proxy(self):
        self.tcp(49152)

    def listen(self):
        for operation in ("network-bind", "network-inbound"):
            self.need(operation, {"protocol": "tcp", "local": "localhost:50000"})

    def connect(self, path):
        self.need("system-socket", {"socket-domain": "AF_UNIX"})
        self.need("network-outbound", self.request(path))

    def serve(self, path):
        self.create(path)
        self.need("network-bind", self.request(path))
        self.need("network-inbound", self.request(path))
        self.connect(path)

    def terminal(self, what):
        made_inside = {"path": "/dev/ttys009", "extension": "com.apple.sandbox.pty"}
        command = DARWIN_TIOCSTI if what == "type" else DARWIN_TIOCGWINSZ
        self.need("pseudo-tty", {})
        self.need("file-write-data", {"path": "/dev/ptmx"})
        self.need("file-write-data", made_inside)
        self.need("file-ioctl", {**made_inside, "ioctl-command": str(command)})


def rows(section):
    current = None
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        words = line.partition("#")[0].split()
        if words and words[0].startswith("["):
            current = words[0].strip("[]")
        elif words and current == section:
            yield words


def attempt(system, operation, words):
    words = [word.replace("%20", " ") for word in words]
    arguments = [os.path.expanduser(os.path.expandvars(word)) for word in words]
    try:
        getattr(system, operation)(*arguments)
    except OSError as error:
        return "deny" if error.errno in REFUSALS else "broken", error
    return "allow", "it worked"


def main(section, mode, profile_path=None):
    system = Kernel()
    if mode == "model":
        system = Model(seatbelt.load(profile_path))
        paths = system.profile.parameters.values()
        temps = f"/private/tmp/projbox-{os.getuid()}.tmp/"
        os.environ["TMPDIR"] = next(path for path in paths if path.startswith(temps))
        os.environ["UID"] = str(os.getuid())
    on_linux = mode == "kernel" and sys.platform == "linux"
    checked = wrong = 0
    for expected, operation, *words in rows(section):
        if expected == "macos-deny" and on_linux:
            continue
        expected = "allow" if mode == "control" else expected.replace("macos-", "")
        verdict, reason = attempt(system, operation, words)
        checked += 1
        if verdict != expected:
            wrong += 1
            print(
                f"{mode}: expected {expected}: {operation} {' '.join(words)}: {reason}"
            )
    print(f"{mode}: {checked} rows, {wrong} wrong")
    sys.exit(wrong > 0 or not checked)


if __name__ == "__main__":
    main(*sys.argv[1:])
