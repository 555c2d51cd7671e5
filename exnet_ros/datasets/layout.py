"""A set's files, and which split each is in."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path, PureWindowsPath

from exnet_ros.datasets.text import lines_of
from exnet_ros.errors import DatasetError
from exnet_ros.files import walk

MAX_FILES = 2_000_000
_SPLIT_WORD = re.compile(r"(?<![^\W_])(train(?:ing)?|val(?:id(?:ation)?)?|test(?:ing)?)\d*(?![^\W_])")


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
