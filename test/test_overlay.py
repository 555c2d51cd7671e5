import numpy as np
import pytest

from exnet_ros import Detections
from exnet_ros.render.overlay import caption, class_colour, draw_detections, heading_arrow


@pytest.mark.parametrize(
    ("alpha", "tip"), [(0, (1, 0)), (np.pi, (-1, 0)), (-np.pi / 2, (0, -1)), (np.pi / 2, (0, 1))]
)
def test_arrows_point_right_left_up_for_away_and_down_for_towards(alpha, tip):
    assert heading_arrow(alpha)[0] == pytest.approx(tip)
    box = [[100, 60, 200, 160]]
    blank = np.zeros((240, 320, 3), np.uint8)
    drawn = draw_detections(blank, Detections(box, [0.9], ["car"], [alpha]))[163:]
    arrow = np.argwhere((drawn == class_colour("car")).all(axis=2))[:, ::-1]
    along, across = arrow @ tip, arrow @ tip[::-1]
    is_ahead = along > (along.min() + along.max()) / 2
    assert np.ptp(across[is_ahead]) > 2 * np.ptp(across[~is_ahead])


def test_captions_leave_out_what_is_unknown():
    found = Detections(
        np.ones((2, 4)), [0.93, 0.5], ["car", "cow"], ids=[7, -1], positions=[[3, 0, 4], [np.nan] * 3]
    )
    assert [caption(found, row) for row in range(2)] == ["#7 car 93% 5.0 m", "cow 50%"]


def test_drawing_leaves_the_frame_alone_and_takes_any_view():
    frame = np.zeros((90, 160, 4), np.uint8)[..., :3]
    frame.flags.writeable = False
    found = Detections([[10, 30, 60, 70], [0, 0, 160, 90]], [0.9, 0.5], ["vélo 自行车", "car"], [1, np.nan])
    assert tuple(draw_detections(frame, found)[50, 10]) == class_colour("vélo 自行车")
    assert not draw_detections(frame, Detections.empty()).any()
    assert draw_detections(frame[:1, :1], found).shape == (1, 1, 3)
