"""Where one result goes, and how it gets there whole.

A hidden receipt beside each result holds the checksums of its files. From it a rerun knows what is finished,
and which files are its own to replace.
"""

import glob
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from exnet_ros.errors import SettingError
from exnet_ros.files import atomic_path, check_replaceable, flush_to_disk


@dataclass(frozen=True)
class Receipt:
    fingerprint: str = ""  # of everything that the result depends on
    frames: int = 0
    is_whole: bool = False
    files: dict[str, str] = field(default_factory=dict)  # name to checksum
    earlier_files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Destination:
    """A file, with any that are named after it, or a folder of files."""

    path: Path
    is_folder: bool
    overwrite: bool = False  # redo finished work, and replace files that this program did not write

    @property
    def folder(self) -> Path:
        return self.path if self.is_folder else self.path.parent

    def finished(self, fingerprint: str) -> Receipt | None:
        """The receipt, if the very same work was done here and its files are untouched."""
        receipt = self._receipt()
        is_same = not self.overwrite and receipt.is_whole and receipt.fingerprint == fingerprint
        return receipt if is_same and self._checksums(receipt.files) == receipt.files else None

    def check_free(self, names: Iterable[str]) -> dict[str, str]:
        """Refuse to replace files of someone else's. Gives the checksums of those names that exist."""
        if self.folder.exists() and not self.folder.is_dir():
            raise SettingError(f"cannot write into {self.folder}: it is not a folder")
        receipt, present = self._receipt(), self._checksums(names)
        for name, checksum in present.items():
            is_ours = checksum in (receipt.files.get(name), receipt.earlier_files.get(name))
            is_placeholder = not self.is_folder and not self.path.with_name(name).stat().st_size
            if not (is_ours or is_placeholder or self.overwrite):
                raise SettingError(
                    f"{self.folder / name} exists, and is not as exnet detect left it: "
                    "choose another --out, or pass --overwrite"
                )
        return present

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder on the same file system, which is gone afterwards."""
        self.remove_leftovers()
        self._beside.mkdir(parents=True, exist_ok=True)
        inside = self.folder if self.folder.is_dir() else self._beside
        with tempfile.TemporaryDirectory(prefix=self._staging_prefix, dir=inside) as private:
            (Path(private) / "result").mkdir()
            yield Path(private) / "result"

    def remove_leftovers(self) -> None:
        """Delete what a killed process had staged."""
        for folder in {self.folder, self._beside}:
            for leftover in folder.glob(f"{glob.escape(self._staging_prefix)}*"):
                shutil.rmtree(leftover, ignore_errors=True)

    def publish(self, staged: Path, receipt: Receipt) -> Path:
        """Move the staged files to their final names. Gives the path that they took."""
        files = {file.name: _checksum(file) for file in sorted(staged.iterdir())}
        earlier, present = self._receipt(), self.check_free(files)
        changed = [name for name in files if files[name] != present.get(name)]
        if earlier.is_whole and not receipt.is_whole and not present.keys().isdisjoint(changed):
            aside = replace(self, path=self.path.with_name(f"{self.path.name}.incomplete"), is_folder=True)
            return aside.publish(staged, receipt) / ("" if self.is_folder else self.path.name)
        for name in changed:
            flush_to_disk(staged / name)
        # The receipt goes first and vouches for both versions, so a kill in between loses nothing.
        receipt = replace(receipt, files=files, earlier_files=earlier.earlier_files | earlier.files | present)
        with atomic_path(self._receipt_path) as partial:
            partial.write_text(json.dumps(asdict(receipt)))
        if not self.folder.exists():
            with suppress(OSError):  # another job may just have made it
                return staged.rename(self.folder)
        for name in changed:
            (staged / name).replace(self.folder / name)
        return self.path

    @property
    def _beside(self) -> Path:
        is_locked = self.is_folder and self.path.is_dir() and not os.access(self.path.parent, os.W_OK)
        return self.path if is_locked else self.path.parent

    @property
    def _staging_prefix(self) -> str:
        return f".{self.path.name}.exnet-partial-"

    @property
    def _receipt_path(self) -> Path:
        return self._beside / f".{self.path.name}.exnet-receipt"

    def _receipt(self) -> Receipt:
        try:
            return Receipt(**json.loads(self._receipt_path.read_text()))
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return Receipt()

    def _checksums(self, names: Iterable[str]) -> dict[str, str]:
        paths = [self.folder / name for name in names]
        for path in paths:
            check_replaceable(path)
        return {path.name: _checksum(path) for path in paths if path.exists()}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]
