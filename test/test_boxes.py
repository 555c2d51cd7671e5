import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from exnet_ros.boxes import iou, suppress, wrap_angle
from exnet_ros.learn.shots import mirror_alphas, mirror_boxes

quick = settings(max_examples=60, derandomize=True, deadline=None)
box = st.tuples(*[st.integers(0, 20)] * 2, *[st.integers(1, 15)] * 2).map(
    lambda b: [*b[:2], b[0] + b[2], b[1] + b[3]]
)
boxes = st.lists(box, min_size=1, max_size=12).map(lambda rows: np.array(rows, float))


@quick
@given(box, box)
def test_iou_is_what_counting_pixels_gives(first, second):
    masks = np.zeros((2, 40, 40), bool)
    for mask, (left, top, right, bottom) in zip(masks, (first, second), strict=True):
        mask[top:bottom, left:right] = True
    assert np.isclose(
        iou(np.array([first]), np.array([second]))[0, 0], masks.all(0).sum() / masks.any(0).sum()
    )


@quick
@given(boxes, st.integers(0, 1000))
def test_suppression_is_greedy_whatever_the_sign_of_the_scores(rows, seed):
    scores, expected = np.random.default_rng(seed).normal(size=len(rows)), []
    for row in np.argsort(-scores):
        if not (iou(rows[[row]], rows[expected]) > 0.4321).any():
            expected.append(row)
    assert suppress(rows, scores, 0.4321).tolist() == expected
    crowd, shuffled = rows.repeat(8, axis=0), scores.repeat(8)
    assert np.array_equal(crowd[suppress(crowd, shuffled, 0.4321, most=2)], rows[expected[:2]])


@quick
@given(boxes, st.floats(-20, 20))
def test_mirroring_twice_changes_nothing(rows, alpha):
    assert np.array_equal(mirror_boxes(mirror_boxes(rows, 50), 50), rows)
    assert np.isclose(np.cos(mirror_alphas(mirror_alphas(alpha)) - alpha), 1)
    assert np.isclose(np.cos(mirror_alphas(alpha)), -np.cos(alpha))
    assert -np.pi <= wrap_angle(alpha) <= np.pi
