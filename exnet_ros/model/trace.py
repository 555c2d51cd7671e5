"""One frame's way through the pipeline."""

from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from exnet_ros.detections import Detections
from exnet_ros.errors import FrameError
from exnet_ros.features.base import Scan
from exnet_ros.model.network import Verdict
from exnet_ros.model.pipeline import Candidates, Pipeline
from exnet_ros.settings import Settings

STAGES = ("features", "components", "descriptors", "exemplars", "transfer and NMS")


class Trace(NamedTuple):
    """All boxes but `found`'s are relative to `region`."""

    region: np.ndarray  # left, top, right, bottom: the part of the frame that was searched
    scan: Scan
    judged: list[tuple[Candidates, Verdict]]
    rows: np.ndarray  # each detection's row in the joined candidates
    found: Detections
    seconds: np.ndarray  # for each of STAGES


def run_stages(pipeline: Pipeline, bgr: np.ndarray, settings: Settings) -> Trace:
    height, width = bgr.shape[:2]
    left, top, right, bottom = region = np.minimum(settings.roi or (0, 0, width, height), [width, height] * 2)
    if left == right or top == bottom:
        raise FrameError(f"the roi {settings.roi} lies outside this {width}×{height} frame")

    times = [perf_counter()]
    scan = pipeline.scanner.scan(bgr[top:bottom, left:right])
    times.append(perf_counter())
    passed = pipeline.cascade.top(scan, pipeline.class_indices(settings.classes), settings.top_w)
    times.append(perf_counter())
    candidates = pipeline.describe(scan, passed)
    times.append(perf_counter())
    judged = [(own, pipeline.judge(own)) for own in candidates]
    times.append(perf_counter())
    found, rows = pipeline.decide(judged, settings.min_score, (right - left, bottom - top))
    if left or top:
        found = replace(found, boxes=found.boxes + [left, top, left, top])
    times.append(perf_counter())
    return Trace(region, scan, judged, rows, found, np.diff(times))
