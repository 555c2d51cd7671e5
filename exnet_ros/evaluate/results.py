"""What scoring gives: figures, curves, and the fate of every detection and object."""

from dataclasses import dataclass

import numpy as np

from exnet_ros.evaluate.matching import HIT, IGNORED
from exnet_ros.evaluate.rules import Rule


@dataclass(frozen=True, eq=False)
class Matches:
    """The N detections of one class that count, best first, and the M objects that none found."""

    frames: np.ndarray  # N indices into the set's frames
    detections: np.ndarray  # N indices into that frame's Detections
    scores: np.ndarray  # N
    hits: np.ndarray  # N bools; the rest are false alarms
    objects: np.ndarray  # N indices into that frame's objects; -1 for a false alarm
    heading_errors: np.ndarray  # N radians in [0, π]; NaN for a false alarm or an unknown heading
    missed: np.ndarray  # M×2: index of the frame, index of the object

    @classmethod
    def from_rows(cls, rows: np.ndarray, missed: np.ndarray) -> "Matches":
        """From rows of (frame, detection, score, outcome, object, heading error)."""
        rows = rows[rows[:, 3] != IGNORED]
        frames, detections, scores, outcomes, objects, errors = rows[np.argsort(-rows[:, 2], kind="stable")].T
        return cls(
            frames.astype(int),
            detections.astype(int),
            scores,
            outcomes == HIT,
            objects.astype(int),
            errors,
            missed,
        )


@dataclass(frozen=True, eq=False)
class ClassScore:
    """One class at one level."""

    label: str
    level: str
    count: int  # objects that had to be found
    ap: float  # percent; NaN where there is no object
    aos: float  # percent; NaN unless both the objects and the detections have headings
    matches: Matches

    @property
    def recall(self) -> np.ndarray:
        """The share of objects found, after each detection of `matches`."""
        return np.cumsum(self.matches.hits) / max(self.count, 1)

    @property
    def precision(self) -> np.ndarray:
        """The share of hits, after each detection of `matches`."""
        return np.cumsum(self.matches.hits) / np.arange(1, len(self.matches.hits) + 1)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Every class at every level. `["car"]` is the headline level, `["car", "hard"]` another."""

    rule: Rule
    scores: tuple[ClassScore, ...]

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(score.label for score in self.scores))

    def __getitem__(self, key: str | tuple[str, str]) -> ClassScore:
        wanted = (key, self.rule.headline) if isinstance(key, str) else key
        return {(score.label, score.level): score for score in self.scores}[wanted]

    def table(self) -> str:
        """Plain text, one class a row."""
        has_headings = any(np.isfinite(score.aos) for score in self.scores)
        levels = [level.name for level in self.rule.levels]
        rows = [
            [self.rule.metric + " / AOS" * has_headings, "IoU", *levels, f"objects ({self.rule.headline})"]
        ]
        for label in self.classes:
            scores = [self[label, level] for level in levels]
            cells = [_figure(each.ap) + f" / {_figure(each.aos)}" * has_headings for each in scores]
            rows.append([label, str(self.rule.min_iou(label)), *cells, str(self[label].count)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
        )


def _figure(percent: float) -> str:
    return f"{percent:5.2f}" if np.isfinite(percent) else "    -"
