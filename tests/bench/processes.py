"""What a process and its descendants use, from /proc. The load generator is left out."""

from pathlib import Path


def read(path):
    """Empty for a process that has ended since it was listed, as a forking proxy's do."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def status(pid):
    lines = read(Path(f"/proc/{pid}/status")).splitlines()
    return dict(line.split(":", 1) for line in lines)


def tree(pid):
    if status(pid).get("Name", "").strip() == "load":
        return []
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for path in lists for child in read(path).split()]
    return [pid, *(member for child in children for member in tree(child))]


def family(pid):
    if not status(pid):
        raise ProcessLookupError(f"process {pid} has ended")
    return tree(pid)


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
