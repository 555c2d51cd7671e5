"""From the paths that a user gives to the recordings in them."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from exnet_ros.errors import FrameError
from exnet_ros.files import walk
from exnet_ros.sources.frame import DEFAULT_RATE, Frame, OnBadFrame, stop_reading
from exnet_ros.sources.images import is_picture, read_image
from exnet_ros.sources.video import VIDEO_SUFFIXES, video_frames

BAG_SUFFIXES = (".bag", ".bag.active", ".mcap", ".db3")


@dataclass(frozen=True)
class Recording:
    """A video, a bag or a run of pictures: frames that are handled in order."""

    kind: Literal["pictures", "video", "bag"]
    path: Path
    name: str  # a relative path without a suffix, unique among those found together
    files: tuple[Path, ...]

    def frames(
        self, topics: Sequence[str] = (), rate: float = DEFAULT_RATE, on_bad_frame: OnBadFrame = stop_reading
    ) -> Iterator[Frame]:
        """`topics` picks a bag's cameras, and `rate` gives pictures their stamps."""
        if self.kind == "video":
            yield from video_frames(self.path)
        elif self.kind == "bag":
            from exnet_ros.sources.bags import bag_frames  # rosbags is slow to import

            yield from bag_frames(self.path, topics, on_bad_frame)
        else:
            stems = Counter(file.stem for file in self.files)
            for index, file in enumerate(self.files):
                name = file.stem if stems[file.stem] == 1 else file.name
                try:
                    yield Frame(read_image(file), file, name, index, round(index * 1e9 / rate), rate)
                except FrameError as error:
                    on_bad_frame(error)


def read_frames(path: str | Path, topic: str | None = None) -> Iterator[Frame]:
    """Every frame of a picture, folder, video or bag. The first bad one raises FrameError."""
    for recording in find_recordings([Path(path)]):
        yield from recording.frames([topic] if topic else ())


def find_recordings(inputs: Sequence[Path], skip: Path | None = None) -> list[Recording]:
    """The recordings in files and, at any depth, in folders, other than those at or under `skip`.

    Pictures that are named one by one make one recording, unless two have the same name.
    """
    found: list[Recording] = []
    pictures: list[Path] = []
    for path in dict.fromkeys(Path(os.path.abspath(path)) for path in inputs):  # noqa: PTH100 (keeps links)
        if path.is_dir():
            found += _in_folder(path, skip and skip.resolve(), with_prefix=len(inputs) > 1)
        elif not path.is_file():
            raise FrameError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}")
        elif is_picture(path):
            pictures.append(path)
        elif recording := _in_file(path, Path()):
            found.append(recording)
        else:
            raise FrameError(f"{path} is not named like a picture, a video or a bag")
    has_twins = len({picture.name for picture in pictures}) < len(pictures)
    runs: dict[Path, list[Path]] = {}
    for picture in pictures:
        runs.setdefault(picture.parent if has_twins else pictures[0].parent, []).append(picture)
    found += [Recording("pictures", folder, folder.name, tuple(run)) for folder, run in runs.items()]
    return _named_apart(list({recording.files: recording for recording in found}.values()))


def _in_file(path: Path, folder_name: Path) -> Recording | None:
    name = path.name.lower()
    if not name.endswith(BAG_SUFFIXES + VIDEO_SUFFIXES):
        return None
    return Recording(
        "bag" if name.endswith(BAG_SUFFIXES) else "video", path, str(folder_name / path.stem), (path,)
    )


def _in_folder(root: Path, skip: Path | None, with_prefix: bool) -> list[Recording]:
    found = []
    for folder, folders, names in walk(root):
        folders[:] = [name for name in folders if (folder / name).resolve() != skip]
        files = [
            folder / name
            for name in names
            if not (skip and name == skip.name and (folder / name).resolve() == skip)
        ]
        inside = folder.relative_to(root.parent if with_prefix else root)
        name = str(inside) if inside.name else root.name
        if "metadata.yaml" in names and any(".mcap" in name or ".db3" in name for name in names):
            found.append(Recording("bag", folder, name, tuple(files)))
            continue
        if pictures := tuple(filter(is_picture, files)):
            found.append(Recording("pictures", folder, name, pictures))
        found += filter(None, (_in_file(file, inside) for file in files))
    if not found:
        raise FrameError(f"{root} holds no picture, video or bag")
    return found


def _named_apart(recordings: list[Recording]) -> list[Recording]:
    """Recordings of one name get their path from the folder that they share, with its suffix."""
    namesakes: dict[str, list[Path]] = {}
    for recording in recordings:
        namesakes.setdefault(recording.name, []).append(recording.path.parent)
    shared = {name: os.path.commonpath(folders) for name, folders in namesakes.items() if len(folders) > 1}
    named = [
        replace(each, name=str(each.path.relative_to(shared[each.name]))) if each.name in shared else each
        for each in recordings
    ]
    name, count = Counter(recording.name for recording in named).most_common(1)[0]
    if count > 1:
        raise FrameError(f"{count} inputs would share the output name {name!r}: run them one at a time")
    return named
