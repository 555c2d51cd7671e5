"""What a model holds. F is the length of a first-stage vector, and D of a window's descriptor."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from exnet_ros.features.base import Features

# How a bank's similarities s become terms (Tsuchiya eq. 7 to 9). "en": max(a s + b, 0).
# "lda": a s + b, which sums to one linear filter. "elda": a s + b of the most similar alone.
Scorer = Literal["en", "lda", "elda"]
SAME_OBJECT = 0.5


@dataclass(frozen=True, eq=False)
class Background:
    """Mean and covariance of vectors from unlabelled frames."""

    mean: np.ndarray
    covariance: np.ndarray
    shrinkage: float  # added to each variance, as a share of their mean

    def projected(self, projection: np.ndarray) -> "Background":
        """The statistics of the vectors times a D×d projection."""
        matrix = projection.astype(float)
        return replace(self, mean=self.mean @ matrix, covariance=matrix.T @ self.covariance @ matrix)

    def whitener(self) -> np.ndarray:
        """The symmetric Σ^-1/2, finite however singular the covariance is. Do not write to it."""
        return self._whitener

    @cached_property
    def _whitener(self) -> np.ndarray:  # takes seconds for a HOG descriptor
        variances, axes = np.linalg.eigh(self.covariance.astype(float))
        variances = variances.clip(0)
        return axes / np.sqrt(variances + self.shrinkage * variances.mean() + 1e-12) @ axes.T


@dataclass(frozen=True, eq=False)
class Components:
    """The first stage of one class: K LDA filters. Background scores 0 and a typical object 1."""

    means: np.ndarray  # K×F cluster means; the filters follow from them and the background
    gains: np.ndarray  # K factors on the unit-variance filters
    floor: float  # a window that scores less never goes on
    # Neighbouring places propose nearly the same window, and only the best of those takes one of the W.
    same_window: float = 0.75  # IoU
    places_a_window: int = 6  # the best places that are looked at, for each of the W
    most_windows: int | None = None  # a cap under the user's W, for a class whose windows are dear

    def filters(self, background: Background) -> tuple[np.ndarray, np.ndarray]:
        """K×F weights, Σ^-1 (mean - μ) scaled, and K biases."""
        whitener = background.whitener()
        weights = unit((self.means - background.mean) @ whitener) @ whitener * self.gains[:, None]
        return weights, -weights @ background.mean


@dataclass(frozen=True, eq=False)
class Exemplars:
    """E training examples as parallel arrays."""

    ids: np.ndarray  # E, unique in the model
    vectors: np.ndarray  # E×d, projected and not yet whitened
    sets: np.ndarray  # E names of data sets
    frames: np.ndarray  # E file names
    boxes: np.ndarray  # E×4 in those files' pixels
    mirrored: np.ndarray  # E: whether the exemplar is the mirror image of its box
    alphas: np.ndarray  # E observation angles, of the mirror image if mirrored; NaN if unknown
    sizes: np.ndarray  # E×3 length, width, height in metres; NaN if unknown
    offsets: np.ndarray  # E×4 from the exemplar's window to its box, in window widths and heights
    model_labelled: np.ndarray  # E: whether heading and size are other exemplars' vote
    thumbnails: np.ndarray  # E JPEG files as bytes; empty unless a user taught the exemplar

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> "Exemplars":
        return Exemplars(*(getattr(self, column.name)[rows] for column in fields(self)))


@dataclass(frozen=True, eq=False)
class Bank:
    """Exemplars that share a space, and the a and b of their activities (Tsuchiya eq. 9)."""

    exemplars: Exemplars
    projection: np.ndarray | None  # D×d; None keeps the whole descriptor
    a: np.ndarray  # E
    b: np.ndarray  # E
    against: bool = False  # false alarms that a user taught: their activity is subtracted
    scorer: Scorer = "en"

    def __getitem__(self, rows: Any) -> "Bank":
        return replace(self, exemplars=self.exemplars[rows], a=self.a[rows], b=self.b[rows])


@dataclass(frozen=True, eq=False)
class Parts:
    """P mid-level filters, and a linear SVM on their max-pooled responses (Kuang §4)."""

    filters: np.ndarray  # P×C×h×w, the best ranked first
    span: tuple[int, int]  # rows and columns of `Scan.detail`, over which they slide
    weights: np.ndarray  # P×5: of the whole window's maximum, then of each quarter's, row by row
    biases: np.ndarray  # P: each term's share of the SVM's constant


@dataclass(frozen=True, eq=False)
class ClassModel:
    """score = c + the banks' activities + first_weight × the first stage's score + the parts' terms."""

    name: str
    components: Components
    banks: tuple[Bank, ...] = ()
    c: float = -1.0
    first_weight: float = 0.0
    # The probability is sigmoid(slope × score + intercept).
    slope: float = 1.0
    intercept: float = 0.0
    parts: Parts | None = None
    binned_vote: bool = False  # the paper's vote: plain activities, and headings in steps of 45°
    close_look: bool = False  # whether its windows are described by `Model.close_look`
    # (D + 1)×4: a taught class's own box offset, linear in the scan's descriptor and a constant.
    box_offset: np.ndarray | None = None

    @property
    def has_voters(self) -> bool:
        """Whether exemplars speak for the class. If none does, components and parts find its objects."""
        return any(not bank.against for bank in self.banks)


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """M windows kept from training, so that teaching can refit without the training data."""

    descriptors: np.ndarray  # M×D
    labels: np.ndarray  # M class names; empty for background


@dataclass(frozen=True, eq=False)
class CloseLook:
    """A second kind of descriptor, for taught classes: see `exnet_ros.features.close_look`."""

    graph: bytes
    window_background: Background
    rehearsal: Rehearsal


@dataclass(frozen=True, eq=False)
class Model:
    features: Features
    cell_background: Background  # of first-stage vectors
    window_background: Background  # of descriptors
    classes: tuple[ClassModel, ...]
    rehearsal: Rehearsal
    card: dict[str, Any] = field(default_factory=dict)  # how the model was made
    digest: str = ""  # of the file that it was read from
    same_object: float = SAME_OBJECT  # IoU above which two boxes of one class are one object
    close_look: CloseLook | None = None

    def space(self, class_model: ClassModel) -> "Model | CloseLook":
        """What holds the `window_background` and `rehearsal` of a class's descriptors."""
        return self.close_look if class_model.close_look and self.close_look else self


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def whitening(background: Background, projection: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """μ and Σ^-1/2 in a bank's space."""
    space = background if projection is None else background.projected(projection)
    return space.mean, space.whitener()
