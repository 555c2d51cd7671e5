"""One recording, from its frames to its result. The same function runs here, in a worker and on a cluster."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from exnet_ros.detections import Detections
from exnet_ros.detector import Detector
from exnet_ros.errors import CalibrationError, ExnetError, FrameError, ModelError
from exnet_ros.offline.destination import Destination, Receipt
from exnet_ros.offline.writers import WRITERS
from exnet_ros.scene import Camera, Mount, Scene, is_rectified
from exnet_ros.sources import Frame, Recording
from exnet_ros.sources.frame import DEFAULT_RATE

MAX_NAMED_PROBLEMS = 20  # for each recording; further ones are only counted


@dataclass(frozen=True)
class Recipe:
    """What is done to every recording."""

    detector: tuple[tuple[str, Any], ...]  # the keyword arguments of `Detector.load`
    model_digest: str
    format: str
    topics: tuple[str, ...] = ()
    calibration: Path | None = None  # a file, or a folder with one `<frame name>.txt` a frame
    mount: Mount = field(default_factory=Mount)
    tracking: bool | None = None  # None tracks in video and bags, but not in pictures, which may be unrelated
    rate: float = DEFAULT_RATE


@dataclass(frozen=True)
class Job:
    recording: Recording
    destination: Destination
    recipe: Recipe

    def fingerprint(self) -> str:
        """Changes with anything that could change the result."""
        files = list(self.recording.files)
        if calibration := self.recipe.calibration:
            files += sorted(calibration.glob("*.txt")) if calibration.is_dir() else [calibration]
        states = [
            (str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()
        ]
        settings = tuple(item for item in self.recipe.detector if item[0] not in ("path", "threads"))
        return hashlib.sha256(ascii((replace(self.recipe, detector=settings), states)).encode()).hexdigest()

    def foreseen_names(self) -> list[str]:
        """The result's files, as far as they are known before the recording is read."""
        if not self.destination.is_folder:
            return [self.destination.path.name]
        if self.recipe.format == "bag":
            return ["metadata.yaml"]
        is_pictures = self.recording.kind == "pictures"
        return [f"{file.stem}.txt" for file in self.recording.files if is_pictures]


@dataclass
class Outcome:
    """How a job went. It has failed if it has problems, even if it also has a result."""

    frames: int = 0
    result: Path | None = None
    was_finished: bool = False  # by an earlier run
    problems: list[str] = field(default_factory=list)
    bad_frames: int = 0
    warnings: set[str] = field(default_factory=set)

    def add_bad_frame(self, error: ExnetError) -> None:
        self.bad_frames += 1
        if self.bad_frames <= MAX_NAMED_PROBLEMS:
            self.problems.append(str(error))


@lru_cache(maxsize=1)
def cached_detector(arguments: tuple[tuple[str, Any], ...], digest: str) -> Detector:
    """A worker keeps its detector from job to job."""
    detector = Detector.load(**dict(arguments))
    if detector.model.digest != digest:
        raise ModelError("this worker's model is not the one that the run started with")
    return detector


def run_job(job: Job, on_frame: Callable[[], object] = lambda: None) -> Outcome:
    """Never raises for bad input or a failed write: the outcome says what went wrong."""
    outcome, destination = Outcome(), job.destination
    try:
        fingerprint = job.fingerprint()
        if receipt := destination.finished(fingerprint):
            return Outcome(receipt.frames, destination.path, was_finished=True)
        destination.check_free(job.foreseen_names())
        with destination.staging() as folder:
            with WRITERS[job.recipe.format](folder, destination.path.name) as add:
                for frame, found in _detections(job, outcome):
                    add(frame, found)
                    outcome.frames += 1
                    on_frame()
            if outcome.frames:
                receipt = Receipt(fingerprint, outcome.frames, is_whole=not outcome.problems)
                outcome.result = destination.publish(folder, receipt)
    except ExnetError as error:
        outcome.problems.append(str(error))
    except OSError as error:
        outcome.problems.append(f"{destination.path} was not written: {error}")
    return outcome


def _detections(job: Job, outcome: Outcome) -> Iterator[tuple[Frame, Detections]]:
    recipe = job.recipe
    detector = cached_detector(recipe.detector, recipe.model_digest)
    tracking = job.recording.kind != "pictures" if recipe.tracking is None else recipe.tracking
    scenes: dict[str, Scene] = {}
    read_camera = lru_cache(maxsize=4)(Camera.read)
    try:
        for frame in job.recording.frames(recipe.topics, recipe.rate, outcome.add_bad_frame):
            if recipe.calibration:
                frame = replace(frame, camera=_given_camera(recipe.calibration, frame, read_camera))
            elif frame.camera_fault and len(outcome.warnings) < MAX_NAMED_PROBLEMS:
                outcome.warnings.add(f"{frame.source} gives no 3D positions: {frame.camera_fault}")
            if frame.topic not in scenes:
                scenes[frame.topic] = Scene(tracking=tracking, mount=recipe.mount)
            scenes[frame.topic].camera = frame.camera
            yield frame, scenes[frame.topic].update(detector.detect(frame.bgr), frame.stamp, frame.size)
    except FrameError as error:  # the recording broke here, and the frames before it stand
        outcome.problems.append(str(error))
    if outcome.bad_frames > MAX_NAMED_PROBLEMS:
        outcome.problems.append(f"{job.recording.path} has {outcome.bad_frames} bad frames in all")


def _given_camera(calibration: Path, frame: Frame, read: Callable[[Path, bool], Camera]) -> Camera:
    if frame.camera_name:
        raise CalibrationError(
            f"{frame.source} has several cameras: say with --topic which one --calib is for"
        )
    path = calibration / f"{frame.name}.txt" if calibration.is_dir() else calibration
    camera = read(path, is_rectified(frame.topic))
    try:
        camera.check_frame_size(*frame.size)
    except CalibrationError as error:
        raise CalibrationError(f"{path} does not fit {frame.source}: {error}") from None
    return camera
