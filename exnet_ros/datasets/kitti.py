"""KITTI's object labels and result files."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from exnet_ros.datasets.labelled import LabelledFrame, LabelledSet
from exnet_ros.datasets.layout import key
from exnet_ros.datasets.objects import Labelled, class_name, make_frame
from exnet_ros.datasets.pictures import Pictures
from exnet_ros.datasets.text import is_number, lines_of, numbers
from exnet_ros.detections import Detections
from exnet_ros.errors import DatasetError

NEUTRAL_ALIASES = {"van": "car", "person_sitting": "pedestrian"}
OTHER_OBJECTS = ("tram", "misc")
NO_ANGLE, NO_SIZE, NO_LOCATION = -10, -1, -1000


def is_kitti_line(words: Sequence[str]) -> bool:
    return len(words) >= 15 and not is_number(words[0]) and all(map(is_number, words[-14:]))


def read_kitti(label_file: Path, pictures: Pictures) -> list[LabelledFrame]:
    image = pictures.find(label_file, str(label_file), label_file.stem)
    return [make_frame(image, [_parse(*line)[0] for line in lines_of(label_file)])]


def _parse(place: str, line: str) -> tuple[Labelled, float]:
    """An object and its score, NaN where it has none."""
    first, *words = line.split()
    while len(words) > 14 and not is_number(words[0]):
        first += f" {words.pop(0)}"
    if len(words) not in (14, 15):
        raise DatasetError(
            f"{place}: a KITTI line has a class and 14 numbers, or 15 with a score, not {len(words)}"
        )
    values = numbers(words, place)
    (truncation, occlusion, alpha), size, location = values[:3], values[7:10], values[10:13]
    has_size, has_location = min(size) > 0, any(location) and location[0] != NO_LOCATION
    # Tools that label in 2D fill the other columns with zeros, and then 0 is no heading.
    has_heading = alpha != NO_ANGLE and (alpha != 0 or any(size))
    if has_heading and abs(alpha) > 2 * math.pi + 0.01:
        raise DatasetError(f"{place}: alpha is {alpha:g}, but must be in radians, or -10 for none")
    # KITTI's own treatment of vans and trams is not forced on a set that only borrows the format.
    name = class_name(first)
    is_neutral, is_other = has_location and name in NEUTRAL_ALIASES, has_location and name in OTHER_OBJECTS
    found = Labelled(
        place,
        NEUTRAL_ALIASES[name] if is_neutral else name,
        box=values[3:7],
        alpha=alpha if has_heading else math.nan,
        size=size[::-1] if has_size else [math.nan] * 3,
        location=location if has_location else [math.nan] * 3,
        occlusion=int(min(max(occlusion, 0), 3)),
        truncation=truncation,
        neutral=is_neutral,
        role="dont_care" if name == "dontcare" else "other" if is_other else "object",
    )
    return found, values[14] if len(values) == 15 else math.nan


def read_results(folder: Path, labelled: LabelledSet) -> list[Detections]:
    """One `Detections` for each frame of the set, from `folder/<stem>.txt`."""
    files = {key(file.name): file for file in folder.iterdir()}
    names = [key(f"{frame.image.stem}.txt") for frame in labelled.frames]
    if len(set(names)) < len(names):
        raise DatasetError(
            f"pictures of {labelled.name} share a name, so result files cannot tell them apart"
        )
    if missing := [name for name in names if name not in files]:
        raise DatasetError(
            f"{folder} has no result for {len(missing)} of {len(names)} frames, such as {missing[0]}; "
            "a frame with no detections needs an empty file"
        )
    return [_read_result(files[name]) for name in names]


def _read_result(file: Path) -> Detections:
    rows = [_parse(*line) for line in lines_of(file)]
    for found, score in rows:
        if math.isnan(score):
            raise DatasetError(f"{found.place}: a result needs a score in its 16th column")
    # A detector's van is not a car: the benchmark ignores it.
    kept = [(found, score) for found, score in rows if found.role == "object" and not found.neutral]
    return Detections(
        boxes=np.array([found.box for found, _ in kept]).reshape(-1, 4),
        scores=np.array([score for _, score in kept]),
        labels=np.array([found.name for found, _ in kept]),
        alphas=np.array([found.alpha for found, _ in kept]),
    )


def result_text(found: Detections, locations: np.ndarray, rotations: np.ndarray) -> str:
    """A result file. `locations` are N×3 bottom centres, and `rotations` N rotation_y."""
    table = np.column_stack(
        [
            np.nan_to_num(found.alphas, nan=NO_ANGLE),
            found.boxes,
            np.nan_to_num(found.sizes[:, ::-1], nan=NO_SIZE),
            np.nan_to_num(locations, nan=NO_LOCATION),
            np.nan_to_num(rotations, nan=NO_ANGLE),
        ]
    )
    line = "{} -1 -1" + " {:.3f}" * table.shape[1] + " {:.6f}\n"
    return "".join(
        line.format(label.capitalize().replace(" ", "_"), *row, score)
        for label, row, score in zip(
            found.labels.tolist(), table.tolist(), found.scores.tolist(), strict=True
        )
    )
