import io
import json
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_making import OBJECTS, kitti_text, labelimg, put

from exnet_ros import Detections
from exnet_ros.cli.main import main
from exnet_ros.datasets import LabelledSet
from exnet_ros.datasets.objects import Labelled, make_frame
from exnet_ros.demo.drive import synthetic_drive
from exnet_ros.evaluate import evaluate, fitting_rule

# AP40 and AOS at easy, moderate and hard, from kitti-object-eval-python.
REFERENCE = {
    "car": [96.47, 96.40, 91.81, 91.32, 90.04, 89.53],
    "pedestrian": [69.76, 51.83, 60.67, 45.49, 58.54, 43.34],
    "cyclist": [92.87, 92.22, 79.39, 77.63, 75.59, 73.36],
}


def slot(index, height=50, width=100):
    return [200 * index, 0, 200 * index + width, height]


def cars(*objects):
    listed = [Labelled("", "car", **{"box": slot(index), **fields}) for index, fields in enumerate(objects)]
    return LabelledSet("set", (make_frame(Path("a.png"), listed),), ("car",))


def ranked(boxes, alphas=None):
    return [
        Detections(np.reshape(boxes, (-1, 4)), 1 / np.arange(1, len(boxes) + 1), ["car"] * len(boxes), alphas)
    ]


def figures(capsys, *words):
    assert main(["eval", "--json", *map(str, words)]) == 0
    return json.loads(capsys.readouterr().out)


def test_kittis_figures_agree_with_the_public_evaluator(shared_data, capsys):
    result = figures(capsys, shared_data / "kitti", "--results", shared_data / "kitti/reference_detections")
    assert (result["rule"], result["frames"]) == ("kitti", 619)
    for label, wanted in REFERENCE.items():
        got = [level[name] for level in result["classes"][label].values() for name in ("ap", "aos")]
        assert got == pytest.approx(wanted, abs=0.02)


def test_voc_averages_eleven_points_and_tells_each_detections_fate():
    labelled = cars({}, {}, {}, {}, {"neutral": True})
    score = evaluate(labelled, ranked([slot(0), slot(0), slot(4), slot(4), slot(9), slot(2)]), "voc")["car"]
    assert score.ap == pytest.approx(100 * (3 * 1 + 3 * 0.5) / 11) and np.isnan(score.aos)
    assert score.matches.detections.tolist() == [0, 1, 4, 5]
    assert score.matches.objects.tolist() == [0, -1, -1, 2]
    assert score.matches.missed.tolist() == [[0, 1], [0, 3]]
    assert score.recall.tolist() == [0.25, 0.25, 0.25, 0.5]
    assert score.precision == pytest.approx([1, 1 / 2, 1 / 3, 1 / 2])


def test_bdd_takes_half_overlap_and_ignores_what_is_short():
    labelled = cars(*[{}] * 80, {"box": slot(80, height=25)})
    found = ranked([slot(99, height=20), *(slot(index, width=60) for index in range(80))])
    assert (evaluate(labelled, found, "bdd")["car"].ap, evaluate(labelled, found, "kitti")["car"].ap) == (
        100,
        0,
    )


def test_a_wrong_heading_lowers_aos_and_can_spoil_the_hit():
    labelled = cars(*[{"alpha": 3.0}] * 80, {})
    found = ranked([slot(index) for index in range(80)], [-3.0] * 40 + [3 - np.pi / 2] * 40)
    assert 70 < evaluate(labelled, found, "bdd")["car"].aos < 95
    strict = evaluate(labelled, found, "bdd", max_heading_error=np.pi / 4)["car"]
    assert (strict.count, strict.ap) == (80, 50)
    assert strict.matches.heading_errors[0] == pytest.approx(2 * np.pi - 6)


def test_the_rule_fits_the_set():
    sets = cars({"location": (1, 1, 9)}), replace(cars({}), name="BDD100K"), cars({})
    assert [fitting_rule(each).name for each in sets] == ["kitti", "bdd", "voc"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 9), max_size=12), st.sampled_from(["kitti", "voc"]))
def test_every_object_is_hit_once_or_missed_and_a_top_false_alarm_never_helps(slots, rule):
    labelled, boxes = cars(*[{}] * 6), [slot(index) for index in slots]
    score = evaluate(labelled, ranked(boxes), rule)["car"]
    assert sorted([*score.matches.objects[score.matches.hits], *score.matches.missed[:, 1]]) == list(range(6))
    assert score.matches.hits.sum() == len({index for index in slots if index < 6})
    assert evaluate(labelled, ranked([slot(20), *boxes]), rule)["car"].ap <= score.ap


def test_a_class_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    labelimg(tmp_path / "set", {"a": [("Vélo rouge", (1, 1, 50, 50))]}, "")
    put(tmp_path / "out/a.txt", "Vélo_rouge -1 -1 -10 1 1 50 50" + " -1" * 7 + " 0.9")
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["eval", str(tmp_path / "set"), "--results", str(tmp_path / "out")]) == 0
    terminal.seek(0)
    assert terminal.read().splitlines()[-1].split() == ["v\\xe9lo_rouge", "0.5", "100.00", "1"]


def test_a_model_and_its_result_files_score_the_same(tmp_path, capsys):
    data = tmp_path / "drawn"
    for index, drawn in enumerate(synthetic_drive(range(10, 40, 10))):
        put(data / f"{index}.txt", kitti_text([("Van", box) for box in drawn.boxes]))
        cv2.imwrite(str(data / f"{index}.png"), drawn.bgr)
    direct = figures(capsys, data, "--report", tmp_path / "report.html")
    assert main(["detect", str(data), "--out", str(tmp_path / "out"), "--min-score", "0.01"]) == 0
    capsys.readouterr()
    assert figures(capsys, data, "--results", tmp_path / "out") == direct
    assert direct["classes"]["car"]["all"]["ap"] > 0 and "<svg" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ({"a": ""}, "no result for 2 of 3 frames, such as b.txt"),
        (dict.fromkeys("abc", kitti_text(OBJECTS["b"])), "a.txt, line 1: a result needs a score"),
        (dict.fromkeys("abc", "Horse" + " 1" * 15), "no class to score"),
    ],
)
def test_results_that_cannot_be_scored_are_refused(tmp_path, capsys, results, cause):
    labelimg(tmp_path / "set", OBJECTS, "")
    for stem, text in results.items():
        put(tmp_path / f"out/{stem}.txt", text)
    assert main(["eval", str(tmp_path / "set"), "--results", str(tmp_path / "out")]) == 1
    assert cause in capsys.readouterr().err
