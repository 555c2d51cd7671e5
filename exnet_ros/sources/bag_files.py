"""The serialised messages of ROS 1 and ROS 2 bags, whole or broken."""

import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2

from exnet_ros.errors import FrameError
from exnet_ros.sources.salvage import Message, salvage


@dataclass(frozen=True)
class Bag:
    """An open bag."""

    is_ros1: bool
    counts: dict[tuple[str, str], int]  # messages of each (topic, type)
    seconds: float
    # The messages of some topics in the order of recording. Where the bag breaks it raises FrameError.
    messages: Callable[[Collection[str]], Iterator[Message]]
    fault: str = ""  # what is wrong with the bag, if that is known before it is read


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Open by the index or, where that is missing or damaged, by a scan from the start."""
    is_ros1 = path.is_file() and path.name.lower().endswith((".bag", ".bag.active"))
    with ExitStack() as stack:
        # rosbags wants a lower-case suffix, and hands the path to SQLite as a URI without escaping it.
        link = Path(stack.enter_context(tempfile.TemporaryDirectory())) / f"bag{path.suffix.lower()}"
        link.symlink_to(path.absolute())
        try:
            reader = stack.enter_context(rosbag1.Reader(link) if is_ros1 else rosbag2.Reader(link))
        except PermissionError:
            raise FrameError(f"{path}: permission denied") from None
        except Exception as error:  # a damaged file fails in many ways, from struct.error to AssertionError
            bag = _scanned(path, is_ros1, _reason(error).replace(str(link), path.name))
        else:
            bag = _indexed(path, is_ros1, reader)
        yield bag


def _indexed(path: Path, is_ros1: bool, reader: Any) -> Bag:
    def messages(topics: Collection[str]) -> Iterator[Message]:
        wanted = [connection for connection in reader.connections if connection.topic in topics]
        try:
            for connection, recorded_ns, data in reader.messages(wanted) if wanted else ():
                yield Message(connection.topic, connection.msgtype, recorded_ns, data)
        except Exception as error:
            raise FrameError(f"a part of it cannot be read ({_reason(error)})") from None
        logs = path.glob("*.db3-wal") if path.is_dir() else [Path(f"{path}-wal")]
        if unmerged := [log.name for log in logs if log.exists() and log.stat().st_size]:
            raise FrameError(f"it was not closed, and its last messages are still in {unmerged[0]}")

    counts: Counter[tuple[str, str]] = Counter()
    for connection in reader.connections:
        counts[connection.topic, connection.msgtype] += connection.msgcount
    return Bag(is_ros1, counts, reader.duration / 1e9, messages)


def _scanned(path: Path, is_ros1: bool, reason: str) -> Bag:
    def messages(topics: Collection[str]) -> Iterator[Message]:
        yield from (message for message in salvage(path) if message.topic in topics)
        raise FrameError(fault)

    counts: Counter[tuple[str, str]] = Counter()
    first = last = 0
    fault = f"its index cannot be used ({reason})"
    try:
        for message in salvage(path):
            first, last = (first if counts else message.recorded_ns), message.recorded_ns
            counts[message.topic, message.type] += 1
    except FrameError as error:
        fault = str(error)
    return Bag(is_ros1, counts, (last - first) / 1e9, messages, fault)


def _reason(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__
