"""Where a set keeps its pictures, and which split each file is in."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath

from exnet_ros.datasets.text import lines_of
from exnet_ros.errors import DatasetError
from exnet_ros.files import walk
from exnet_ros.sources.images import is_picture

MAX_FILES = 2_000_000
_SPLIT_WORD = re.compile(r"(?<![^\W_])(train(?:ing)?|val(?:id(?:ation)?)?|test(?:ing)?)\d*(?![^\W_])")
_PICTURE_FOLDER = re.compile(r"image|img|picture|photo|frame|^(train|val|test)\d{4}$", re.IGNORECASE)
_OTHER_VIEWS = re.compile(r"segmentation|mask|image_3|prev_[23]", re.IGNORECASE)


def key(name: str) -> str:
    """Names are equal whatever their letter case, and however their accents are stored."""
    return unicodedata.normalize("NFC", name).lower()


def files_under(root: Path) -> list[Path]:
    every = (folder / name for folder, _, names in walk(root) for name in names)
    files = list(islice(every, MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise DatasetError(f"{root} holds over {MAX_FILES:,} files: give the folder of one set")
    return files


def child(folder: Path, *names: str) -> Path | None:
    """`folder/names…` in any letter case, if it exists."""
    for name in names:
        if not (folder / name).exists():
            entries = folder.iterdir() if folder.is_dir() and os.access(folder, os.R_OK) else ()
            name = next((entry.name for entry in entries if key(entry.name) == key(name)), "")
            if not name:
                return None
        folder /= name
    return folder


def split_of(parts: Sequence[str]) -> str:
    """One of "train", "val" and "test" by the innermost name that says so, or ""."""
    for part in reversed(parts):
        if words := _SPLIT_WORD.findall(key(part)):
            return {"tr": "train", "va": "val", "te": "test"}[words[-1][:2]]
    return ""


def choose_split(present: Iterable[str], wanted: str, source: Path) -> str:
    """The name among `present` that serves as `wanted`."""
    names = sorted(present)
    stand_ins = {"val": ["test"], "train": ["trainval"] * ("val" not in names) + [""]}
    for name in (wanted, *stand_ins.get(wanted, ())):
        if name in names:
            return name
    raise DatasetError(f"{source} has no {wanted} split, only {', '.join(filter(None, names))}")


def in_split(files: Sequence[Path], root: Path, wanted: str, by_name: bool = False) -> tuple[list[Path], str]:
    """The label files of a split, and its name; or all of them and "" where the set has no splits.

    Splits are lists in an ImageSets folder, or the names of folders, and with `by_name` of the files too.
    """
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent, []).append(file)
    splits: dict[str, list[tuple[list[Path], Path | None]]] = {}
    for folder, inside in folders.items():
        parts = folder.relative_to(root).parts
        if by_name:
            for file in inside:
                splits.setdefault(split_of((*parts, file.stem)), []).append(([file], None))
        elif lists := _split_lists(folder):
            for name, listing in lists.items():
                splits.setdefault(name, []).append((inside, listing))
        else:  # KITTI keeps every labelled frame in "training"
            is_whole = len(folders) == 1 and "training" in parts
            splits.setdefault("" if is_whole else split_of(parts), []).append((inside, None))
    name = "" if set(splits) == {""} else choose_split(splits, wanted, root)
    chosen = [
        file for inside, listing in splits[name] for file in (_listed(inside, listing) if listing else inside)
    ]
    return chosen, name or wanted * (len(splits) > 1)


def _split_lists(label_folder: Path) -> dict[str, Path]:
    for above in label_folder.parents[:2]:
        if folder := child(above, "ImageSets", "Main") or child(above, "ImageSets"):
            lists = {key(file.stem): file for file in folder.iterdir() if key(file.suffix) == ".txt"}
            # VOC also has a list for each class, such as car_val.txt.
            named = {split_of([name]) or name: file for name, file in lists.items() if name.isalpha()}
            return named if named.keys() & {"train", "trainval", "val", "test"} else {}
    return {}


def _listed(files: list[Path], listing: Path) -> list[Path]:
    by_stem, chosen = {key(file.stem): file for file in files}, []
    for place, line in lines_of(listing):
        file = by_stem.get(key(line)) or by_stem.get(key(PureWindowsPath(line).stem))
        if file is None:
            raise DatasetError(f"{place}: {files[0].parent} has no label file for {line!r:.80}")
        chosen.append(file)
    return list(dict.fromkeys(chosen))


class Pictures:
    """Finds the picture that a label file means: under the set's root, or in a picture folder beside it."""

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self.root, self._inside = root, _by_stem(files)

    def named(self, stem: str) -> list[Path]:
        return self._inside.get(key(stem)) or self._beside.get(key(stem), [])

    def find(self, label_file: Path, place: str, *names: str) -> Path:
        """The picture with the first of these file names, or at least its stem, that is nearest to the file.

        A name may be a path of another machine.
        """
        for name in filter(None, names):
            stated = PureWindowsPath(name)
            if candidates := self.named(stated.stem if is_picture(name) else stated.name):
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
