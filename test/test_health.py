"""When a camera counts as blind, on a clock that the test turns."""

import numpy as np
import pytest

from exnet_ros.ros.health import ERROR, WARN, Health, Limits

LIMITS = Limits(silence_timeout=0.6, latency_budget=0.1)
IN_TIME = 0.8  # a second, less the 0.2 s between the node's looks
RANDOM = np.random.default_rng(0)


def scene(low=40, high=200):
    return RANDOM.integers(low, high, (90, 120, 3), np.uint8, endpoint=True)


def play(health, start, seconds, picture=scene, latency=0.03, lost=0):
    for now in start + np.arange(1, round(seconds * 10) + 1) / 10:
        health.arrived(now, lost, displaced=False)
        if picture is None:
            health.failed(now, "step is 7")
        else:
            health.answered(now, now + latency, 2)
            health.inspect(picture(), now)


def kinds(health, now, **more):
    return {problem.kind: problem.level for problem in health.problems(now, LIMITS, **more)}


@pytest.fixture
def health():
    health = Health(0.0)
    play(health, 0, 5)
    assert kinds(health, 5.05) == {}
    return health


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"picture": lambda: scene(0, 18)}, {"black": ERROR}),
        ({"picture": lambda: scene(250, 255)}, {"blown out": ERROR}),
        ({"picture": lambda still=scene(): still}, {"frozen": ERROR}),  # noqa: B008
        ({"picture": None}, {"undecodable": ERROR}),
        ({"latency": 0.15}, {"late": WARN}),
        ({"lost": 2}, {"lossy": WARN}),
    ],
)
def test_a_fault_shows_within_a_second_and_then_clears(health, fault, expected):
    play(health, 5, IN_TIME, **fault)
    assert kinds(health, 5 + IN_TIME) == expected
    play(health, 5 + IN_TIME, 2.5)
    assert kinds(health, 8.35) == {}


def test_silence_shows_within_a_second(health):
    assert kinds(health, 5 + IN_TIME) == {"silent": ERROR}


def test_one_bad_frame_is_only_a_warning(health):
    play(health, 5, 0.1, picture=None)
    play(health, 5.1, 0.2)
    assert kinds(health, 5.35) == {"undecodable": WARN}


def test_a_detector_that_hangs_is_an_error(health):
    health.arrived(5.8, 0, displaced=True)
    assert kinds(health, 5.85, busy_since=5.1) == {"late": ERROR}


def test_a_night_road_and_a_white_sky_are_not_blindness(health):
    def night():
        bgr = scene(0, 12)
        bgr[40:55, 50:70] = 230
        return bgr

    def glare():
        bgr = scene()
        bgr[:65] = 255
        return bgr

    for start, picture in ((5, night), (6, glare)):
        play(health, start, 1, picture)
        assert kinds(health, start + 1.05) == {}


def test_figures(health):
    health.arrived(5.04, lost=2, displaced=True)
    health.answered(4.6, 5.04, 7)
    assert health.figures(5.05) == {
        "rate_in_hz": "10.5",
        "rate_out_hz": "10.5",
        "frames_received": "51",
        "frames_answered": "51",
        "frames_dropped": "3",
        "frames_undecodable": "0",
        "latency_p50_ms": "30.0",
        "latency_p99_ms": "440.0",
        "last_frame_age_s": "0.01",
        "detections": "7",
    }
