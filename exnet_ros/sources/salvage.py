"""Reading a bag that has lost its end, and so its index, record by record.

A recorder that loses power leaves such a file, and rosbags does not open it.
"""

import bz2
import io
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame

from exnet_ros.errors import FrameError
from exnet_ros.files import natural_key
from exnet_ros.sources.sqlite_pages import table_rows

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DECOMPRESSORS: dict[bytes, Any] = {
    b"bz2": bz2.BZ2Decompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"zstd": zstd.ZstdDecompressor,
}
_MAX_RECORD = 2**30  # bytes; a longer record is taken for damage
_DAMAGE = (EOFError, OSError, LookupError, ValueError, RuntimeError, struct.error, zstd.ZstdError)


class Message(NamedTuple):
    topic: str
    type: str  # as ROS 2 spells it: sensor_msgs/msg/Image
    recorded_ns: int
    data: bytes


def salvage(path: Path) -> Iterator[Message]:
    """Every whole message, in the order of the files. Then a FrameError that says where one broke."""
    files = [path] if path.is_file() else sorted([*path.glob("*.mcap"), *path.glob("*.db3")], key=natural_key)
    faults = []
    for each in files:
        scan = {".mcap": _mcap_file, ".db3": _sqlite_file}.get(each.suffix.lower(), _ros1_file)
        with each.open("rb") as file:
            try:
                for message in scan(file):
                    is_packed = scan is not _ros1_file and message.data.startswith(b"\x28\xb5\x2f\xfd")
                    yield message._replace(data=zstd.decompress(message.data)) if is_packed else message
            except FrameError as error:
                faults.append(f"{each.name} {error}")
            except _DAMAGE:
                faults.append(f"{each.name} is cut short or damaged at byte {file.tell():,}")
    if faults:
        raise FrameError("; ".join(faults))


def _read(stream: BinaryIO, size: int) -> bytes:
    if size > _MAX_RECORD or len(data := stream.read(size)) < size:
        raise EOFError
    return data


def _number(stream: BinaryIO, size: int) -> int:
    return int.from_bytes(_read(stream, size), "little")


def _block(stream: BinaryIO) -> bytes:
    return _read(stream, _number(stream, 4))


def _unpacked(stream: BinaryIO, size: int, compression: bytes) -> BinaryIO:
    """As much of a chunk as is there. A chunk that was never closed states no size."""
    packed = stream.read(min(size or _MAX_RECORD, _MAX_RECORD))
    if compression in (b"", b"none"):
        return io.BytesIO(packed)
    return io.BytesIO(_DECOMPRESSORS[compression]().decompress(packed, _MAX_RECORD))


def _has_more(stream: BinaryIO) -> bool:
    return bool(stream.read(1)) and stream.seek(-1, io.SEEK_CUR) >= 0


def _ros1_file(file: BinaryIO) -> Iterator[Message]:
    if file.read(13) != b"#ROSBAG V2.0\n":
        raise FrameError("is not a ROS 1 bag")
    yield from _ros1_records(file, {})
    raise EOFError  # a whole file would have opened by its index


def _ros1_records(stream: BinaryIO, connections: dict[bytes, tuple[str, str]]) -> Iterator[Message]:
    while _has_more(stream):
        header = _ros1_fields(_block(stream))
        kind = header[b"op"][0]
        if kind == 5:
            yield from _ros1_records(
                _unpacked(stream, _number(stream, 4), header[b"compression"]), connections
            )
            continue
        data = _block(stream)
        if kind == 7:
            type_name = _ros1_fields(data)[b"type"].decode().replace("/", "/msg/")
            connections[header[b"conn"]] = header[b"topic"].decode(), type_name
        elif kind == 2:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield Message(*connections[header[b"conn"]], seconds * 10**9 + nanoseconds, data)


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(data), {}
    while _has_more(stream):
        name, _, value = _block(stream).partition(b"=")
        fields[name] = value
    return fields


def _mcap_file(file: BinaryIO) -> Iterator[Message]:
    if file.read(8) != b"\x89MCAP0\r\n":
        raise FrameError("is not an MCAP file")
    if not (yield from _mcap_records(file, {}, {})):
        raise EOFError


def _mcap_records(stream: BinaryIO, schemas: dict[int, str], channels: dict[int, tuple[str, str]]) -> Any:
    """Yields messages, and returns whether it came to the footer."""
    while _has_more(stream):
        kind, size = _number(stream, 1), _number(stream, 8)
        if kind == 6:
            _read(stream, 28)  # times, size and checksum
            compression = _block(stream)
            yield from _mcap_records(_unpacked(stream, _number(stream, 8), compression), schemas, channels)
            continue
        record = io.BytesIO(_read(stream, size))
        if kind == 0:
            raise EOFError  # the zeros that a file system leaves after a power cut
        if kind == 2:
            return True
        if kind == 3:
            key = _number(record, 2)
            schemas[key] = _block(record).decode()
        elif kind == 4:
            key, schema = _number(record, 2), _number(record, 2)
            channels[key] = _block(record).decode(), schemas.get(schema, "")
        elif kind == 5:
            key, _, recorded_ns, _ = struct.unpack("<HIQQ", record.read(22))
            yield Message(*channels[key], recorded_ns, record.read())
    return False


def _sqlite_file(file: BinaryIO) -> Iterator[Message]:
    # Rows of rosbag2's tables are told apart by their columns. The first, the row's id, is stored as NULL.
    topics = {}
    for key, row in table_rows(file):
        match row:
            case [None, str(topic), str(type_name), "cdr", *_]:
                topics[key] = topic, type_name
            case [None, int(topic_key), int(recorded_ns), bytes(data)] if topic_key in topics:
                yield Message(*topics[topic_key], recorded_ns, data)
