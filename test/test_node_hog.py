"""A HOG model runs in the node by the `model` parameter alone."""

import numpy as np
from hog_making import TINY, street, tiny_mined
from ros_rig import boxes_of, frame, running

from exnet_ros import Detector
from exnet_ros.learn.hog_fitting import finish_hog
from exnet_ros.model.file import save_model
from exnet_ros.runtime import Runtime


def test_the_node_publishes_what_a_hog_model_detects(tmp_path):
    rng, path = np.random.default_rng(7), tmp_path / "hog.model"
    bgr = street(rng)[0]
    save_model(model := finish_hog(tiny_mined(tmp_path), TINY, Runtime(), rng), path)
    expected = Detector(model).detect(bgr).boxes
    with running({"model": str(path)}) as rig:
        published = boxes_of(rig.feed().connect().ask(frame(bgr)))
    assert len(expected)
    np.testing.assert_allclose(published, expected, atol=0.01)
