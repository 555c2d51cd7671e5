"""What holds for a model of any kind of features."""

from dataclasses import fields

import cv2
import numpy as np
import pytest
from hog_making import TINY, street, tiny_mined
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import draw_set

from exnet_ros import Detector, teach
from exnet_ros.demo.drive import synthetic_drive
from exnet_ros.learn.hog_fitting import finish_hog
from exnet_ros.runtime import Runtime


@pytest.fixture(scope="module", params=["learned", "taught", "hog"])
def case(request, detector, tmp_path_factory):
    """A detector, and a frame in which it finds something."""
    folder, rng = tmp_path_factory.mktemp(request.param), np.random.default_rng(5)
    if request.param == "hog":
        return Detector(finish_hog(tiny_mined(folder), TINY, Runtime(), rng)), street(rng)[0]
    if request.param == "taught":
        detector = teach(detector, draw_set(folder / "signs", 6, names=["board"]), hold_back=0).detector
    return detector, next(synthetic_drive()).bgr


def test_every_explanation_adds_up_to_its_published_score(case):
    detector, bgr = case
    found, explanations = detector.with_settings(min_score=0.001).explain(bgr)
    assert len(found) == len(explanations) > 0
    for why, published, alpha in zip(explanations, found.scores, found.alphas, strict=True):
        total = why.constant + why.first_stage + sum(each.term for each in why.exemplars + why.parts)
        assert total == pytest.approx(why.score, abs=1e-3)
        assert 1 / (1 + np.exp(-why.slope * total - why.intercept)) == pytest.approx(published, abs=1e-3)
        assert why.alpha == pytest.approx(alpha, nan_ok=True)


def test_a_saved_model_opens_whole(case, tmp_path):
    detector, bgr = case
    detector.save(tmp_path / "m.model")
    before, after = detector.detect(bgr), Detector.load(tmp_path / "m.model").detect(bgr)
    assert len(before) > 0
    for column in fields(before):
        np.testing.assert_array_equal(getattr(before, column.name), getattr(after, column.name))


def test_a_false_alarm_can_be_taught_away(case, tmp_path):
    detector, bgr = case
    cv2.imwrite(str(tmp_path / "frame.png"), bgr)
    found = detector.detect(bgr)
    taught = teach(detector, false_alarms=[(tmp_path / "frame.png", found.boxes[0])]).detector
    assert all(why.outcome != "detected" for why in taught.explain_box(bgr, found.boxes[0]))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    width=st.sampled_from([1, 2, 31, 33, 150, 700]),
    height=st.integers(1, 300),
    step=st.sampled_from([1, -1, 2]),
)
def test_any_size_and_layout_gives_sound_detections(case, width, height, step):
    detector, bgr = case
    frame = np.tile(bgr[len(bgr) // 3 :], (5, 5, 1))[:height, :width][:, ::step]
    frame.flags.writeable = False
    found = detector.with_settings(min_score=0).detect(frame)
    assert (found.boxes[:, :2] >= 0).all()
    assert (found.boxes[:, 2:] <= frame.shape[1::-1]).all()
    assert (found.boxes[:, 2:] > found.boxes[:, :2]).all()
    assert ((found.scores >= 0) & (found.scores <= 1)).all()
    assert (np.diff(found.scores) <= 0).all()
    assert set(found.labels) <= set(detector.classes)
