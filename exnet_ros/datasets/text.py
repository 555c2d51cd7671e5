"""Label files as lines and numbers, with errors that name the place."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from exnet_ros.errors import DatasetError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DatasetError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def lines_of(path: Path) -> Iterator[tuple[str, str]]:
    """(place, text) of each line that is neither blank nor a comment."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if (text := line.strip()) and not text.startswith("#"):
            yield f"{path}, line {number}", text


def is_number(word: str) -> bool:
    try:
        return math.isfinite(float(word))
    except ValueError:
        return False


def numbers(words: Iterable[object], place: str) -> list[float]:
    values = []
    for word in words:
        try:
            values.append(float(word))  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise DatasetError(f"{place}: {word!r:.40} is not a number")
    return values
