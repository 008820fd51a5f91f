"""What a process and its descendants use, from /proc. The load generator is left out."""

from pathlib import Path


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":", 1) for line in lines)


def family(pid):
    if status(pid)["Name"].strip() == "load":
        return []
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for path in lists for child in path.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def resident(pid):
    """The anonymous and the file-backed KiB of each."""
    sizes = [
        [int(status(member).get(key, "0").split()[0]) for key in ("VmRSS", "RssFile")]
        for member in family(pid)
    ]
    return [(total - files, files) for total, files in sizes]


def resident_kib(pid):
    return sum(map(sum, resident(pid)))


def processor_s(pid):
    threads = [
        path
        for member in family(pid)
        for path in Path(f"/proc/{member}/task").glob("*/schedstat")
    ]
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
