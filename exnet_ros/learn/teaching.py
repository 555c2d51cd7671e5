"""Teach a model with the features frozen. This needs neither torch nor the model's training data."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from exnet_ros.datasets import LabelledSet, match_classes, read_set
from exnet_ros.datasets.classes import alias
from exnet_ros.detector import Detector
from exnet_ros.errors import DatasetError, SettingError
from exnet_ros.evaluate import Evaluation, evaluate
from exnet_ros.learn.box_offset import fit_box_offset
from exnet_ros.learn.components import fit_components
from exnet_ros.learn.corrections import adapt_background, forget_exemplars, unlearn_false_alarm
from exnet_ros.learn.first_stage import survey
from exnet_ros.learn.lessons import learn_more, learn_new_class
from exnet_ros.learn.mining import mine
from exnet_ros.learn.recipe import Recipe
from exnet_ros.learn.shots import Shot, pictures
from exnet_ros.model.contents import ClassModel, Model
from exnet_ros.model.pipeline import Pipeline
from exnet_ros.runtime import Runtime
from exnet_ros.sources import read_frames

HOLD_BACK = 0.2
# Larger sets are sampled, so that a lesson takes a minute or two however much data there is.
MOST_FRAMES, MOST_FRAMES_WITHOUT, MOST_BACKGROUND_FRAMES = 400, 200, 1000
NEW_CLASS_FLOOR = 0.3


@dataclass(frozen=True)
class Lesson:
    """The taught detector, and scores on held-back frames before and after a trial lesson without them."""

    detector: Detector
    held_back: int = 0  # frames
    before: Evaluation | None = None
    after: Evaluation | None = None


def teach(
    detector: Detector,
    data: str | Path | LabelledSet | None = None,
    *,
    classes: Sequence[str] = (),
    hold_back: float = HOLD_BACK,
    false_alarms: Iterable[tuple[str | Path, Sequence[float]]] = (),
    forget: Collection[int] = (),
    background: str | Path | None = None,
    seed: int = 0,
) -> Lesson:
    """Give a taught copy of `detector`, which itself stays as it is.

    data:         labelled frames; their new classes are added and their old ones corrected
    classes:      the classes of `data` to learn; all of them by default
    hold_back:    the share of its frames to score a trial lesson on; the final one learns from all
    false_alarms: pairs of a picture and a box (left, top, right, bottom) where nothing is
    forget:       ids of exemplars to remove
    background:   a folder, video or bag of unlabelled frames from the user's camera
    """
    if not 0 <= hold_back < 1:
        raise SettingError(f"hold_back must be at least 0 and under 1, not {hold_back}")
    rng, model = np.random.default_rng(abs(seed)), detector.model
    if len(forget):
        model = forget_exemplars(model, forget)
    if background is not None:
        model = adapt_background(model, _spread_frames(Path(background)), rng)
    held_back, before, after = 0, None, None
    if data is not None:
        labelled = data if isinstance(data, LabelledSet) else read_set(data, "train")
        labelled, names = _select_classes(labelled, classes, [c.name for c in model.classes])
        learned, held = _split(labelled, names, hold_back, rng)
        if held_back := len(held.frames):
            trial = detector.with_model(_learn_set(model, learned, names, detector.runtime, rng))
            before, after = _score(detector, held, names), _score(trial, held, names)
        everything = replace(labelled, frames=learned.frames + held.frames)
        model = _learn_set(model, everything, names, detector.runtime, rng)
    for image, box in false_alarms:
        model = unlearn_false_alarm(detector.with_model(model), Path(image), box)
    return Lesson(detector.with_model(replace(model, digest="")), held_back, before, after)


def _spread_frames(path: Path) -> Iterator[np.ndarray]:
    """The first frame, then every third: neighbours add little."""
    return (frame.bgr for frame in islice(read_frames(path), 0, 3 * MOST_BACKGROUND_FRAMES, 3))


def _select_classes(
    labelled: LabelledSet, wanted: Sequence[str], known: Sequence[str]
) -> tuple[LabelledSet, list[str]]:
    wanted = [
        alias(name.strip().lower(), known) for name in ([wanted] if isinstance(wanted, str) else wanted)
    ]
    labelled = match_classes(labelled, [*known, *wanted])
    if not labelled.classes:  # frames with no box at all can only mean that the classes are absent
        labelled = replace(labelled, complete_classes=(*labelled.complete_classes, *wanted))
    present = sorted({*labelled.classes, *({*labelled.complete_classes} & {*known})})
    if missing := [name for name in wanted if name not in present]:
        raise DatasetError(f"{labelled.name} has no class {missing[0]!r}, only: {', '.join(present)}")
    if not present:
        raise DatasetError(f"{labelled.name} has no boxes: name the classes that its frames are free of")
    return labelled, list(dict.fromkeys(wanted)) or present


def _split(
    labelled: LabelledSet, names: Sequence[str], hold_back: float, rng: np.random.Generator
) -> tuple[LabelledSet, LabelledSet]:
    """Frames to learn from and to score on. Those held back are the last in the set's order,
    because in a recording a random choice would leave each one's neighbours in the lesson.
    """
    shows = np.array([np.isin(frame.labels, names).any() for frame in labelled.frames])
    learned, held = [], []
    for rows, most in ((np.flatnonzero(shows), MOST_FRAMES), (np.flatnonzero(~shows), MOST_FRAMES_WITHOUT)):
        rows = np.sort(rng.permutation(rows)[:most])
        cut = len(rows) - int(hold_back * len(rows))
        learned += [labelled.frames[row] for row in rows[:cut]]
        held += [labelled.frames[row] for row in rows[cut:]]
    return replace(labelled, frames=tuple(learned)), replace(labelled, frames=tuple(held))


def _learn_set(
    model: Model, labelled: LabelledSet, names: Sequence[str], runtime: Runtime, rng: np.random.Generator
) -> Model:
    shots = [Shot(labelled, frame, mirrored) for frame in labelled.frames for mirrored in (False, True)]
    new = [name for name in names if name not in [c.name for c in model.classes]]
    first_stages = [_first_stage(model, name, shots, runtime, rng) for name in new]
    model = replace(model, classes=(*model.classes, *first_stages))

    pipeline = Pipeline(model, runtime)
    windows = mine(pipeline, shots, names, Recipe.top_w)
    for index in pipeline.class_indices(names):
        class_model = model.classes[index]
        own = windows.get(class_model.name)
        if class_model.name in new:
            class_model = learn_new_class(model, class_model, own, shots, rng)
        elif own is not None:
            class_model = learn_more(model, class_model, own, shots, rng)
        model = replace(model, classes=(*model.classes[:index], class_model, *model.classes[index + 1 :]))
    lessons = [*model.card.get("lessons", []), {"set": labelled.name, "frames": len(labelled.frames)}]
    return replace(model, card=model.card | {"lessons": lessons})


def _first_stage(
    model: Model, name: str, shots: Sequence[Shot], runtime: Runtime, rng: np.random.Generator
) -> ClassModel:
    """A new class that can propose boxes, and has no exemplars yet."""
    scanner = model.features.scanner(runtime)
    showing = [shot for shot in shots if name in shot.frame.labels] or shots[:1]
    positives = survey(scanner, showing, [name], rng)[1][name]
    components = fit_components(positives, model.cell_background, Recipe.components, NEW_CLASS_FLOOR, rng)
    box_offset = fit_box_offset(scanner, showing, name, rng)
    if model.close_look:  # which is dear, so it is spent on few windows that differ more
        components = replace(components, most_windows=16, same_window=0.6)
    return ClassModel(name, components, close_look=model.close_look is not None, box_offset=box_offset)


def _score(detector: Detector, held: LabelledSet, names: Sequence[str]) -> Evaluation:
    eager = detector.with_settings(min_score=0.01, classes=(), roi=None)
    found = [
        eager.detect(bgr) for _, bgr in pictures([Shot(held, frame) for frame in held.frames], "scoring")
    ]
    return evaluate(held, found, classes=names)
