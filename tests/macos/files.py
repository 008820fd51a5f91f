#!/usr/bin/python3 -SB
"""Stands in for Apple's launcher, beside standin.c, and enforces a part of the profile.

It asks the model of Seatbelt about each of the profile's paths that exists, and mounts the answer:
a path that may not be read is refused, the files below it give the error that the profile names,
and one that may not be written is read-only. Patterns, missing names and the network are left open.
"""

import ctypes
import os
import re
import resource
import signal
import stat
import sys

import seatbelt

NEW_USER_AND_MOUNTS = 0x10020000
BIND, RECURSIVE = 0x1000, 0x4000
MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, READ_ONLY = 442, -100, 0x8000, 1
RLIMIT_LOCKS = 10

libc = ctypes.CDLL(None, use_errno=True)


def check(result, what):
    if result < 0:
        sys.exit(f"{what}: {os.strerror(ctypes.get_errno())}")


def mount(source, path, kind=None, flags=0):
    check(libc.mount(os.fsencode(source), os.fsencode(path), kind, flags, None), path)


def set_writable(path, writable, flags=AT_RECURSIVE):
    change = (0, READ_ONLY) if writable else (READ_ONLY, 0)
    attributes = (ctypes.c_uint64 * 4)(*change)
    name = os.fsencode(path)
    size = ctypes.c_size_t(ctypes.sizeof(attributes))
    check(libc.syscall(MOUNT_SETATTR, AT_FDCWD, name, flags, attributes, size), path)


def enter_namespaces():
    uid, gid = os.getuid(), os.getgid()
    check(libc.unshare(NEW_USER_AND_MOUNTS), "unshare")
    maps = {
        "setgroups": "deny",
        "uid_map": f"{uid} {uid} 1",
        "gid_map": f"{gid} {gid} 1",
    }
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def verdict(profile, path):
    """ENOENT or EPERM for what is hidden, and otherwise whether it is writable."""
    request = {"path": path + "/any" if os.path.isdir(path) else path}
    return profile.error("file-read-data", request) or profile.allows(
        "file-write-data", request
    )


def enforce(profile):
    paths = sorted(
        path
        for path in {"/", *profile.parameters.values()}
        if os.path.exists(path)
        and not os.path.islink(path)
        and not path.startswith("/dev/")
    )
    verdicts = {path: verdict(profile, path) for path in paths}
    sources = {path: os.open(path, os.O_PATH) for path in paths}
    mounted = {"/": verdicts["/"]}
    for path in paths[1:]:
        above = max(
            (top for top in mounted if path.startswith(top.rstrip("/") + "/")), key=len
        )
        wanted, source = verdicts[path], f"/proc/self/fd/{sources[path]}"
        hidden, is_dir = isinstance(wanted, str), os.path.isdir(source)
        # Seatbelt can pin a directory, and so does a mount.
        pinned = wanted is True and not profile.allows(
            "file-write-unlink", {"path": path}
        )
        if wanted == mounted[above] and not (pinned and is_dir):
            continue
        if isinstance(mounted[above], str):
            os.makedirs(path if is_dir else os.path.dirname(path), exist_ok=True)
            if not is_dir:
                os.mknod(path)
        if hidden and is_dir:
            mount("hidden", path, b"tmpfs")
            os.chmod(path, stat.S_IXUSR if wanted == "ENOENT" else 0)
        elif hidden:
            # Any file that the user may not read would do.
            mount("/proc/sys/vm/drop_caches", path, flags=BIND)
        else:
            mount(source, path, flags=BIND | RECURSIVE)
        mounted[path] = wanted
    for path, wanted in mounted.items():
        set_writable(path, wanted is True)
    for path in ("/dev", "/proc"):
        set_writable(path, True, 0)


def main(_option, text, *rest):
    end = rest.index("--")
    profile = seatbelt.Profile(
        text, dict(word[2:].split("=", 1) for word in rest[:end])
    )
    cwd = os.getcwd()
    enter_namespaces()
    enforce(profile)
    os.chdir(cwd)
    # standin.c makes the same number.
    mark = int(re.search(r'"projbox\.member\.(.{7})', text)[1], 16)
    resource.setrlimit(RLIMIT_LOCKS, (mark, mark))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(rest[end + 1], rest[end + 1 :], {})


main(*sys.argv[1:])
