"""The page and the JSON of `exnet explain`."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from exnet_ros.detector import Detector
from exnet_ros.explanation import Explanation
from exnet_ros.files import atomic_path
from exnet_ros.render.pages import write_page
from exnet_ros.render.pictures import ExemplarPictures, shrunk
from exnet_ros.render.terms import as_json

FRAME_SIDE = 1920
FORMAT = "exnet-explanation-1"


def is_explanation_json(path: Path) -> bool:
    """Whether `ExplainedFrame.write_json` wrote this file."""
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(64)


@dataclass(frozen=True, eq=False)
class ExplainedFrame:
    """A picture, why each detection was made, and what became of a box that the user asked about."""

    name: str
    bgr: np.ndarray
    detector: Detector
    detections: list[Explanation]
    box: tuple[float, ...] | None
    answers: list[Explanation]  # for `box`, one a class, the likeliest first

    @classmethod
    def make(
        cls, detector: Detector, bgr: np.ndarray, name: str = "frame", box: Sequence[float] | None = None
    ) -> "ExplainedFrame":
        """Run the detector. `box` is left, top, right, bottom in the picture's pixels."""
        if box is None:
            return cls(name, bgr, detector, detector.explain(bgr)[1], None, [])
        answers = detector.explain_box(bgr, box)
        return cls(name, bgr, detector, detector.explain(bgr)[1], tuple(map(float, box)), answers)

    def write_html(self, path: str | Path, pictures: ExemplarPictures | None = None) -> None:
        """One self-contained page."""
        write_page(
            Path(path),
            "explain.html",
            frame=self,
            picture=shrunk(self.bgr, FRAME_SIDE),
            pictures=pictures or ExemplarPictures(),
            settings=self.detector.settings,
        )

    def write_json(self, path: str | Path) -> None:
        """The same facts, with every exemplar that fired."""
        document = {
            "format": FORMAT,
            "image": self.name,
            "width": self.bgr.shape[1],
            "height": self.bgr.shape[0],
            "model": self.detector.model.digest,
            "settings": asdict(self.detector.settings),
            "detections": [as_json(explanation) for explanation in self.detections],
            "box": self.box,
            "answers": [as_json(explanation) for explanation in self.answers],
        }
        with atomic_path(Path(path)) as partial:
            partial.write_text(json.dumps(document, indent=1, allow_nan=False) + "\n")
