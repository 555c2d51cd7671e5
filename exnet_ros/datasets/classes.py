"""Matching a set's class names to a model's."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from exnet_ros.boxes import centres, coverage, extents
from exnet_ros.datasets.labelled import LabelledFrame, LabelledSet

ALIASES = {
    "van": "car",
    "bus": "truck",
    "person": "pedestrian",
    "person_sitting": "pedestrian",
    "rider": "cyclist",
}
TWO_WHEELERS = ("bicycle", "bike", "motor", "motorbike", "motorcycle")
_PER_OBJECT = ("boxes", "labels", "alphas", "sizes", "locations", "occlusion", "truncation", "neutral")


def alias(name: str, known: Collection[str]) -> str:
    """The name among `known` for a set's class. A name that is known, or has no known alias, stays."""
    for candidate in (name, name.replace(" ", "_"), ALIASES.get(name.replace(" ", "_"), name)):
        if candidate in known:
            return candidate
    return name


def match_classes(labelled: LabelledSet, known: Collection[str]) -> LabelledSet:
    """The set with its classes named as in `known`: person as pedestrian, bus as truck, and so on.

    Where `known` has cyclists and the set boxes riders apart from their two-wheelers, they are joined.
    """
    names = {*labelled.classes, *labelled.complete_classes}
    complete = {alias(name, known) for name in labelled.complete_classes}
    frames = labelled.frames
    rider = next((name for name in ("rider", "person", "pedestrian") if name in names), None)
    wants_cyclists = "cyclist" in known and "cyclist" not in names and not {"rider", "person"} & set(known)
    if wants_cyclists and rider and not names.isdisjoint(TWO_WHEELERS):
        frames = tuple(_join_riders(frame, rider, keep=known) for frame in frames)
        complete.add("cyclist")
    if "truck" in complete and "truck" not in labelled.complete_classes:
        complete.remove("truck")  # a set that boxes only buses, as VOC does, leaves its lorries unlabelled
    frames = tuple(
        replace(frame, labels=np.array([alias(name, known) for name in frame.labels.tolist()], str))
        for frame in frames
    )
    return replace(labelled, frames=frames, complete_classes=tuple(sorted(complete)))


def _join_riders(frame: LabelledFrame, rider: str, keep: Collection[str]) -> LabelledFrame:
    """Each `rider` that sits over a two-wheeler becomes a cyclist, boxed with it.

    The two-wheeler's own box goes, unless its class is in `keep`.
    """
    riders, mounts = (
        np.flatnonzero(frame.labels == rider),
        np.flatnonzero(np.isin(frame.labels, TWO_WHEELERS)),
    )
    if not len(riders) or not len(mounts):
        return frame
    person, mount = frame.boxes[riders], frame.boxes[mounts]
    (x, y), overlap = centres(person).T[..., None], coverage(person, mount)
    is_above = (y < centres(mount)[:, 1]) & (person[:, 3:] < mount[:, 3] + 0.1 * extents(mount)[:, 1])
    overlap *= (mount[:, 0] < x) & (x < mount[:, 2]) & is_above & (overlap > 0.2)
    riders, mounts = riders[overlap.any(axis=1)], mounts[overlap.argmax(axis=1)[overlap.any(axis=1)]]

    columns = {name: getattr(frame, name).copy() for name in _PER_OBJECT}
    pairs = np.stack([frame.boxes[riders], frame.boxes[mounts]])
    columns["boxes"][riders] = np.hstack([pairs.min(axis=0)[:, :2], pairs.max(axis=0)[:, 2:]])
    columns["labels"] = np.where(np.isin(np.arange(len(frame.labels)), riders), "cyclist", frame.labels)
    columns["alphas"][riders] = frame.alphas[mounts]
    ridden = mounts[~np.isin(frame.labels[mounts], list(keep))]
    return replace(frame, **{name: np.delete(column, ridden, axis=0) for name, column in columns.items()})
