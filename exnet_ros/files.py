"""Finding files, and writing them so that an interruption never leaves half of one."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from exnet_ros.errors import SettingError


@contextmanager
def atomic_path(final: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the name `final` only if the block succeeds."""
    check_replaceable(final)
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=final.parent) as folder:
        partial = Path(folder) / final.name
        yield partial
        flush_to_disk(partial)
        partial.replace(final)


def check_replaceable(final: Path) -> None:
    """Refuse a folder, device or pipe as the name of a file: a rename would fail on it, or destroy it."""
    if final.exists() and not final.is_file() or final.parent == Path("/dev"):
        raise SettingError(f"cannot write to {final}: it is not a regular file")


def flush_to_disk(path: Path) -> None:
    """Without this a power cut can keep a rename and lose the contents."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def natural_key(path: Path | str) -> tuple[list[str | int], str]:
    """Sorts frame2 before frame10, and the Unix time 1700000000.25 before 1700000000.5."""
    text = re.sub(r"(\d{9}\.)(\d+)(?=\.\w+$)", lambda time: time[1] + time[2].ljust(9, "0"), str(path))
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", text.casefold())], text


def walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """`os.walk` in natural order, through links, without hidden files or macOS's archive litter."""

    def fail(error: OSError) -> None:
        raise error

    def visible(names: list[str]) -> list[str]:
        kept = (name for name in names if not name.startswith((".", "__MACOSX", "lost+found")))
        return sorted(kept, key=natural_key)

    for folder, folders, names in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder)
        real = here.resolve()
        # A link to a folder above it would never end.
        above = {real, *real.parents, *(parent.resolve() for parent in here.parents)}
        folders[:] = [name for name in visible(folders) if (here / name).resolve() not in above]
        yield here, folders, visible(names)
