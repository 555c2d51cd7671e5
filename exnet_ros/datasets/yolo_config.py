"""YOLO's data.yaml, and the plain lists of class names that stand in for one."""

import os
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from exnet_ros.datasets.layout import child, key, split_of
from exnet_ros.datasets.text import lines_of, read_text
from exnet_ros.errors import DatasetError

NAME_FILES = ("classes.txt", "_classes.txt", "labels.txt", "_darknet.labels")


def is_config(path: Path) -> bool:
    """Whether this is a data.yaml, by whatever name."""
    is_yaml = key(path.suffix) in (".yaml", ".yml")
    return is_yaml and (
        key(path.stem) == "data" or b"\nnames:" in b"\n" + path.read_bytes().lstrip(b"\xef\xbb\xbf")
    )


def locate(entry: str, base: str, folder: Path, place: str) -> Path:
    """A path that may belong to another machine: the longest end of it that exists under `folder`."""
    stated = PureWindowsPath(base) / entry
    for exact in (folder / base / entry, folder.parent / base / entry):
        if exact.exists() and (".." not in entry or not (folder / entry.lstrip("./")).exists()):
            return Path(os.path.abspath(exact))  # noqa: PTH100 (keeps links)
    parts = [part for part in stated.parts[bool(stated.anchor) :] if part != ".."]
    for start in range(len(parts)):
        # Without its "val", a path would lead to the pictures of every split.
        is_same_split = split_of(parts[start:]) == split_of(PureWindowsPath(entry).parts[-3:])
        if is_same_split and (path := child(folder, *parts[start:])):
            return path
    raise DatasetError(f"{place}: {entry} is not there, nor is any end of that path under {folder}")


def line_of(path: Path, text: str) -> int:
    return next((number for number, line in enumerate(read_text(path).splitlines(), 1) if text in line), 1)


def load_config(config_file: Path) -> dict[str, Any]:
    try:
        config = yaml.load(read_text(config_file), yaml.BaseLoader)  # all text, so that a class may be "no"
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise DatasetError(f"{config_file}, line {line}: {getattr(error, 'problem', 'not YAML')}") from None
    names = config.get("names") if isinstance(config, dict) else None
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise DatasetError(
            f'{config_file}, line {line_of(config_file, "names")}: "names" must list the classes'
        )
    return {**config, "names": names, "names_from": config_file}


def config_near(label_folder: Path) -> dict[str, Any]:
    """The class names from the nearest data.yaml or list of names."""
    for folder in (label_folder, *label_folder.parents[: 1 + bool(split_of(label_folder.parts[-2:]))]):
        files = sorted(folder.iterdir()) if os.access(folder, os.R_OK) else []
        configs = [load_config(file) for file in files if is_config(file)]
        for file in files:
            if key(file.name) in NAME_FILES or key(file.suffix) == ".names":
                names = {str(index): name for index, (_, name) in enumerate(lines_of(file))}
                configs.append({"names": names, "names_from": file})
        if len({key(str(config["names"])) for config in configs}) > 1:
            sources = " and ".join(str(config["names_from"]) for config in configs)
            raise DatasetError(f"{sources} name the classes differently")
        if configs:
            return configs[0]
    return {}
