"""Pairing label files with their pictures."""

import os
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path, PureWindowsPath

from exnet_ros.datasets.layout import files_under, key, split_of
from exnet_ros.errors import DatasetError
from exnet_ros.sources.images import is_picture

_PICTURE_FOLDER = re.compile(r"image|img|picture|photo|frame|^(train|val|test)\d{4}$", re.IGNORECASE)
_OTHER_VIEWS = re.compile(r"segmentation|mask|image_3|prev_[23]", re.IGNORECASE)


class Pictures:
    """Finds the picture that a label file means: under the set's root or, if it has none, beside it."""

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self.root, self._inside = root, _by_stem(files)

    def named(self, stem: str) -> list[Path]:
        return (self._inside or self._beside).get(key(stem), [])

    def find(self, label_file: Path, place: str, *names: str) -> Path:
        """The picture with the first of these file names, or at least its stem, that is nearest to the file.

        A name may be a path of another machine.
        """
        for name in filter(None, names):
            stated = PureWindowsPath(name)
            named = self.named(stated.stem if is_picture(name) else stated.name)
            if candidates := [picture for picture in named if not _splits_differ(picture, label_file)]:
                return (
                    candidates[0] if len(candidates) == 1 else _nearest(candidates, label_file, stated, place)
                )
        raise DatasetError(f"{place}: no picture named {names[0]!r:.120} is in or beside {self.root}")

    @cached_property
    def _beside(self) -> dict[str, list[Path]]:
        above = self.root.parents[: 1 + bool(split_of([self.root.name]))]  # labels/val goes with images/val
        entries = [entry for folder in above if os.access(folder, os.R_OK) for entry in folder.iterdir()]
        folders = [entry for entry in entries if _PICTURE_FOLDER.search(entry.name) and entry.is_dir()]
        return _by_stem([*entries, *(file for folder in folders for file in files_under(folder))])


def _by_stem(files: Iterable[Path]) -> dict[str, list[Path]]:
    index: dict[str, list[Path]] = {}
    for file in filter(is_picture, files):
        index.setdefault(key(file.stem), []).append(file)
    return index


def _splits_differ(picture: Path, label_file: Path) -> bool:
    """Splits often reuse names. Only a COCO file may pick its pictures from another split's folder."""
    splits = _folder_splits(picture.parent, label_file.parent)
    return len(splits - {""}) > 1 and key(label_file.suffix) != ".json"


@lru_cache
def _folder_splits(*folders: Path) -> set[str]:
    shared = len(Path(os.path.commonpath(folders)).parts)
    return {split_of(folder.parts[shared:]) for folder in folders}


def _nearest(candidates: list[Path], label_file: Path, stated: PureWindowsPath, place: str) -> Path:
    words = {key(part) for part in (*label_file.parent.parts, *stated.parent.parts)}
    split = split_of((*label_file.parent.parts, label_file.stem * (key(label_file.suffix) == ".json")))

    def closeness(picture: Path) -> tuple:
        folders = picture.parent.parts
        return (
            not _OTHER_VIEWS.search(picture.parent.name),
            len(words.intersection(map(key, folders))),
            split_of(folders) == split,
            key(picture.name) == key(stated.name),
            picture.parent == label_file.parent,
            picture.stem == stated.stem,
        )

    best, second, *_ = sorted(candidates, key=closeness, reverse=True)
    if closeness(best) == closeness(second):
        raise DatasetError(f"{place}: the picture could be {best} or {second}")
    return best
