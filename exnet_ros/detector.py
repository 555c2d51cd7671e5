"""The detector: frames in, detections out."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from exnet_ros.detections import Detections
from exnet_ros.errors import ExnetError, ModelError, SettingError
from exnet_ros.explanation import Explanation
from exnet_ros.frames import check_frame
from exnet_ros.model.contents import Model
from exnet_ros.model.file import load_model, save_model
from exnet_ros.model.pipeline import Pipeline
from exnet_ros.model.reasons import explain_box, explain_detections
from exnet_ros.model.trace import Trace, run_stages
from exnet_ros.runtime import Runtime
from exnet_ros.settings import Settings


class Detector:
    """A model with its settings. It keeps nothing between frames, and threads may share it."""

    def __init__(
        self, model: Model, threads: int = 1, provider: str = Runtime.provider, **settings: Any
    ) -> None:
        """`provider` is an onnxruntime execution provider; `settings` are fields of `Settings`."""
        self.model = model
        self.classes = tuple(class_model.name for class_model in model.classes)
        self.settings = self._checked(Settings(**settings))
        self.runtime = Runtime(threads, provider)
        self._pipeline = Pipeline(model, self.runtime)

    @classmethod
    def load(
        cls,
        path: str | Path | None = None,
        threads: int = 1,
        provider: str = Runtime.provider,
        **settings: Any,
    ) -> "Detector":
        """Open a model file, or the shipped model for None."""
        model, chosen = load_model(path), Settings(**settings)
        try:
            return cls(model, threads, provider, **vars(chosen))
        except ExnetError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(
                f"{path or 'the shipped model'} is damaged, or needs a newer onnxruntime: {error}"
            ) from error

    def save(self, path: str | Path) -> None:
        """Write the model, whole or not at all. Settings are not part of it."""
        save_model(self.model, path)

    def with_model(self, model: Model) -> "Detector":
        """A detector with these settings and another model."""
        return Detector(model, **vars(self.runtime), **vars(self.settings))

    def with_settings(self, **changes: Any) -> "Detector":
        """A detector that shares this one's model and sessions."""
        changed = copy.copy(self)
        changed.settings = self._checked(replace(self.settings, **changes))
        return changed

    def detect(self, bgr: np.ndarray) -> Detections:
        """The objects in an H×W×3 uint8 BGR frame, best first."""
        return self.trace(bgr).found

    def explain(self, bgr: np.ndarray) -> tuple[Detections, list[Explanation]]:
        """What `detect` gives, and the terms of each detection's score."""
        trace = self.trace(bgr)
        return trace.found, explain_detections(self._pipeline, trace)

    def explain_box(self, bgr: np.ndarray, box: Sequence[float]) -> list[Explanation]:
        """What became of a box (left, top, right, bottom) in each class, the likeliest first."""
        return explain_box(self._pipeline, self.trace(bgr), self.settings, box)

    def trace(self, bgr: np.ndarray) -> Trace:
        """Run the stages on a frame, and keep what each made and how long it took."""
        check_frame(bgr)
        return run_stages(self._pipeline, bgr, self.settings)

    def _checked(self, settings: Settings) -> Settings:
        if unknown := [name for name in settings.classes if name not in self.classes]:
            raise SettingError(f"the model has no class {unknown[0]!r}, only {', '.join(self.classes)}")
        return settings
