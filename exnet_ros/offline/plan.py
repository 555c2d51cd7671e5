"""From `--out` and `--format` to one job a recording."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from exnet_ros.errors import SettingError
from exnet_ros.offline.destination import Destination, Receipt
from exnet_ros.offline.job import Job, Outcome, Recipe
from exnet_ros.sources import Recording
from exnet_ros.sources.video import CODECS

_FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".mcap": "bag", **dict.fromkeys(CODECS, "video")}
_SUFFIX_OF_FORMAT = {"jsonl": ".jsonl", "video": ".mp4", "kitti": "", "bag": ""}


def choose_format(out: Path, asked: str | None) -> str:
    """The format that was asked for, or the one that the name implies."""
    suffix = "" if out.is_dir() else out.suffix.lower()
    implied = _FORMAT_OF_SUFFIX.get(suffix)
    if asked and implied and asked != implied:
        raise SettingError(f"--format is {asked}, but the name {out.name} says {implied}")
    if not asked and not implied and suffix[1:2].isalpha():
        known = ", ".join(_FORMAT_OF_SUFFIX)
        raise SettingError(f"the name {out.name} does not say which format: give --format, or use {known}")
    return asked or implied or "kitti"


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    joined: Destination | None = None  # the one JSON Lines file that all the jobs' results end up in

    def join(self, outcomes: Sequence[Outcome]) -> Path | None:
        """Concatenate the results, given in the order of the jobs. Gives the path that they took."""
        parts = [outcome.result for outcome in outcomes if outcome.result]
        if self.joined is None or not parts:
            return None
        with self.joined.staging() as folder:
            with (folder / self.joined.path.name).open("wb") as whole:
                for part in parts:
                    with part.open("rb") as lines:
                        shutil.copyfileobj(lines, whole)
            is_whole = not any(outcome.problems for outcome in outcomes)
            return self.joined.publish(folder, Receipt(is_whole=is_whole))


def make_plan(recordings: Sequence[Recording], out: Path, recipe: Recipe, overwrite: bool) -> Plan:
    """One recording's result is `out` itself. Those of several go under it, or into one .jsonl file."""
    kind, out = recipe.format, out.resolve()
    is_folder = kind == "kitti" or kind == "bag" and out.suffix != ".mcap"
    names_a_file = not is_folder and not out.is_dir() and bool(out.suffix)
    joined = None
    if len(recordings) == 1 and (is_folder or names_a_file or kind == "jsonl" and not out.is_dir()):
        destinations = [Destination(out, is_folder, overwrite)]
    else:
        if names_a_file and kind != "jsonl":
            raise SettingError(
                f"{len(recordings)} recordings do not fit in {out.name}: give --format {kind} and a folder"
            )
        if names_a_file:
            joined = Destination(out, False, overwrite)
            joined.check_free([out.name])
        folder = out.with_name(f".{out.name}.exnet-parts") if joined else out
        suffix = _SUFFIX_OF_FORMAT[kind]
        destinations = [
            Destination(folder / f"{each.name}{suffix}", not suffix, overwrite) for each in recordings
        ]
    inputs = {
        path.resolve() for each in recordings if each.kind != "pictures" for path in (each.path, *each.files)
    }
    for path in (out, *(destination.path for destination in destinations)):
        if path in inputs:
            raise SettingError(f"{path} is an input, and cannot also be the output")
    return Plan([Job(*pair, recipe) for pair in zip(recordings, destinations, strict=True)], joined)
