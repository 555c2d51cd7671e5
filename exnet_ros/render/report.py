"""The page of `exnet eval --report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from exnet_ros.datasets.labelled import LabelledSet
from exnet_ros.detections import Detections
from exnet_ros.detector import Detector
from exnet_ros.evaluate import ClassScore, Evaluation
from exnet_ros.render.mistakes import worst_false_alarms, worst_misses
from exnet_ros.render.pages import write_page
from exnet_ros.render.pictures import ExemplarPictures
from exnet_ros.settings import Settings

CURVE_POINTS = 300
HEADING_BINS = 18


def write_report(
    path: str | Path,
    detector: Detector,
    labelled: LabelledSet,
    found: Sequence[Detections],
    evaluation: Evaluation,
    pictures: ExemplarPictures | None = None,
    min_score: float = Settings.min_score,
) -> None:
    """Write one self-contained page. `found` is what `detector` gave for each frame of `labelled`.

    Curves use every detection. Counts, heading errors and misses are those at `min_score`, the
    threshold in use, which is higher than the one that a curve is measured with.
    """
    in_use = detector.with_settings(min_score=max(min_score, detector.settings.min_score))
    sections = []
    for label in evaluation.classes:
        score, min_iou = evaluation[label], evaluation.rule.min_iou(label)
        levels = [evaluation[label, level.name] for level in evaluation.rule.levels]
        sections.append(
            {
                "score": score,
                "levels": [(level, _curve(level)) for level in levels],
                "misses": worst_misses(score, labelled, in_use, min_iou),
                "false_alarms": worst_false_alarms(score, labelled, found, detector, min_iou),
                **_at_threshold(score, in_use.settings.min_score),
            }
        )
    write_page(
        Path(path),
        "report.html",
        labelled=labelled,
        rule=evaluation.rule,
        sections=sections,
        digest=detector.model.digest,
        settings=in_use.settings,
        pictures=pictures or ExemplarPictures(),
    )


def _curve(score: ClassScore) -> np.ndarray:
    """Points (recall, precision), thinned to what a chart can show."""
    count = len(score.recall)
    rows = np.linspace(0, count - 1, min(count, CURVE_POINTS)) ** 2 / max(
        count - 1, 1
    )  # most hits come early
    return np.column_stack([score.recall, score.precision])[np.unique(rows.round().astype(int))]


def _at_threshold(score: ClassScore, min_score: float) -> dict[str, Any]:
    kept = score.matches.scores >= min_score
    hits, errors = int(score.matches.hits[kept].sum()), np.degrees(score.matches.heading_errors[kept])
    errors = errors[np.isfinite(errors)]
    return {
        "hits": hits,
        "false": int(kept.sum()) - hits,
        "heading_shares": np.histogram(errors, HEADING_BINS, (0, 180))[0] / max(len(errors), 1),
        "heading_median": np.median(errors) if len(errors) else np.nan,
        "backwards": np.mean(errors > 90) if len(errors) else np.nan,
    }
