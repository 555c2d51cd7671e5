"""Writing files so that an interruption never leaves half of one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(final: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the name `final` only if the block succeeds."""
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=final.parent) as folder:
        partial = Path(folder) / final.name
        yield partial
        partial.replace(final)
