"""The rows of an SQLite file that is cut short (https://www.sqlite.org/fileformat2.html).

SQLite reaches rows through index pages, which lie late in a growing file. So a query on a cut file loses
rows that are still there, often all of them, and this reads the leaf pages directly.
"""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

from exnet_ros.errors import FrameError

_TABLE_LEAF = 13
_NUMBER_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)  # bytes, for each serial type


def table_rows(file: BinaryIO) -> Iterator[tuple[int, list]]:
    """(row id, columns) of every whole row of every table, in page order. EOFError if pages are missing."""
    header = file.read(100)
    if not header.startswith(b"SQLite format 3\0"):
        raise FrameError("is not an SQLite file")
    stated_size, reserved, stated_pages = struct.unpack_from(">H2xB7xI", header, 16)
    page_size = 65536 if stated_size == 1 else max(stated_size, 512)
    file_size = file.seek(0, io.SEEK_END)

    def page(number: int) -> bytes:
        if not 0 < number <= file_size // page_size:
            raise EOFError
        file.seek((number - 1) * page_size)
        return file.read(page_size - reserved)

    is_cut = file_size < stated_pages * page_size
    for number in range(2, file_size // page_size + 1):  # page 1 holds only the schema
        leaf = page(number)
        if leaf[0] != _TABLE_LEAF:
            continue
        for start in struct.unpack_from(f">{int.from_bytes(leaf[3:5])}H", leaf, 8):
            cell = io.BytesIO(leaf[start:])
            size, key = _varint(cell), _varint(cell)
            payload = bytearray(cell.read(_local_size(size, len(leaf))))
            link = cell.read(4)
            try:
                while len(payload) < min(size, file_size):
                    overflow = page(int.from_bytes(link))
                    link = overflow[:4]
                    payload += overflow[4:]
            except EOFError:
                is_cut = True
            else:
                yield key, _columns(io.BytesIO(payload))
    if is_cut:
        file.seek(file_size)
        raise EOFError


def _local_size(size: int, usable: int) -> int:
    """How much of a row its leaf holds. The rest is in a chain of overflow pages."""
    if size <= usable - 35:
        return size
    least = (usable - 12) * 32 // 255 - 23
    fitting = least + (size - least) % (usable - 4)
    return fitting if fitting <= usable - 35 else least


def _varint(stream: BinaryIO) -> int:
    value = 0
    for _ in range(8):
        byte = stream.read(1)[0]
        value = value << 7 | byte & 127
        if byte < 128:
            return value
    return value << 8 | stream.read(1)[0]


def _columns(record: BinaryIO) -> list:
    header_size, kinds = _varint(record), []
    while record.tell() < header_size:
        kinds.append(_varint(record))
    values: list = []
    for kind in kinds:
        data = record.read((kind - 12) // 2 if kind >= 12 else _NUMBER_SIZES[kind])
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        else:  # 7 is a float, which no bag holds
            values.append({0: None, 7: None, 9: 1}.get(kind, int.from_bytes(data, signed=True)))
    return values
