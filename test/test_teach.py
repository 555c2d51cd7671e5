import cv2
import numpy as np
import pytest
from shapes import draw_set

from exnet_ros import Detector, teach
from exnet_ros.boxes import iou
from exnet_ros.cli.main import main
from exnet_ros.datasets import read_set
from exnet_ros.errors import DatasetError, SettingError


@pytest.fixture(scope="module")
def lesson(detector, tmp_path_factory):
    return teach(detector, draw_set(tmp_path_factory.mktemp("teach") / "signs", 20))


@pytest.fixture(scope="module")
def drive(shared_data):
    return sorted((shared_data / "kitti/training/image_2").glob("00000[37].jpg"))


def test_new_classes_are_found_in_frames_that_the_lesson_never_saw(lesson, tmp_path):
    assert lesson.detector.classes[4:] == ("board", "ring")
    assert lesson.held_back == 4
    assert lesson.before["ring"].ap == 0
    assert lesson.after["ring"].ap > 50
    lesson.detector.save(tmp_path / "m.model")
    reopened, hits = Detector.load(tmp_path / "m.model"), 0
    for frame in read_set(draw_set(tmp_path / "new", 8, seed=1), "train").frames:
        found = reopened.detect(cv2.imread(str(frame.image)))
        hits += ((iou(frame.boxes, found.boxes) > 0.5) & (frame.labels[:, None] == found.labels)).any(1).sum()
        assert np.isnan(found.alphas[np.isin(found.labels, frame.labels)]).all()
    assert hits >= 12


def test_taught_exemplars_have_thumbnails_and_ids_of_their_own(lesson):
    banks = [bank for c in lesson.detector.model.classes for bank in c.banks]
    ids = np.concatenate([bank.exemplars.ids for bank in banks])
    assert len(set(ids)) == len(ids)
    for jpeg in banks[-1].exemplars.thumbnails:
        assert max(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape) <= 96


def test_a_new_class_leaves_the_old_ones_alone(detector, lesson, drive):
    bgr = cv2.imread(str(drive[1]))
    before, after = detector.detect(bgr), lesson.detector.detect(bgr)
    assert len(before) > 1
    assert after.labels.tolist() == before.labels.tolist()
    assert np.allclose(after.scores, before.scores, atol=1e-5)


def test_a_false_alarm_goes_stays_gone_and_can_be_forgotten(detector, shared_data, tmp_path):
    video = cv2.VideoCapture(str(shared_data / "videos/udacity_test_video.mp4"))
    frames = [video.read()[1] for _ in range(4)]
    cv2.imwrite(str(tmp_path / "first.png"), frames[0])
    wrong, right = detector.detect(frames[0]).boxes[:2, None]  # the first car stands in for a false alarm
    taught = teach(detector, false_alarms=[(tmp_path / "first.png", wrong[0])]).detector
    for bgr in frames:
        boxes = taught.detect(bgr).boxes
        assert iou(wrong, boxes).max() < 0.3
        assert iou(right, boxes).max() > 0.7
    why = taught.explain_box(frames[0], wrong[0])
    against, *_ = [term for term in next(e for e in why if e.label == "car").exemplars if term.term < 0]
    assert against.frame == "first.png"
    ids = [i for c in taught.model.classes for bank in c.banks if bank.against for i in bank.exemplars.ids]
    restored = teach(taught, forget=ids).detector
    assert np.allclose(restored.detect(frames[0]).scores, detector.detect(frames[0]).scores, atol=1e-5)


def test_forgetting_all_of_a_class_removes_it_and_its_ids_are_not_used_again(lesson, tmp_path):
    ids = lesson.detector.model.classes[-1].banks[0].exemplars.ids
    forgetful = teach(lesson.detector, forget=ids).detector
    assert "ring" not in forgetful.classes
    again = teach(forgetful, draw_set(tmp_path / "rings", 6, names=["ring"]), hold_back=0).detector
    assert again.model.classes[-1].banks[0].exemplars.ids.min() > ids.max()


def test_labelled_frames_correct_an_old_class(detector, shared_data, drive, tmp_path):
    bgr = cv2.VideoCapture(str(shared_data / "videos/udacity_test_video.mp4")).read()[1]
    assert "car" in detector.detect(bgr).labels
    cv2.imwrite(str(tmp_path / "yard.png"), bgr)
    (tmp_path / "yard.txt").write_text("")
    (tmp_path / "classes.txt").write_text("car")
    taught = teach(detector, tmp_path, classes=["car"]).detector
    assert "car" not in taught.detect(bgr).labels
    assert "car" in taught.detect(cv2.imread(str(drive[1]))).labels


def test_new_background_changes_the_filters_and_keeps_the_objects(detector, shared_data, drive):
    adapted = teach(detector, background=shared_data / "videos/udacity_test_video.mp4").detector
    assert not np.allclose(adapted.model.cell_background.mean, detector.model.cell_background.mean)
    bgr = cv2.imread(str(drive[1]))
    assert iou(detector.detect(bgr).boxes[:1], adapted.detect(bgr).boxes).max() > 0.8


def test_bad_lessons_are_refused_with_their_cause(detector, tmp_path):
    data = draw_set(tmp_path / "one", 1)
    with pytest.raises(DatasetError, match="too few boxes"):
        teach(detector, data)
    with pytest.raises(DatasetError, match="no class 'cone'"):
        teach(detector, data, classes=["cone"])
    with pytest.raises(SettingError, match="no exemplar with the id -5"):
        teach(detector, forget=[-5])
    cv2.imwrite(str(tmp_path / "blank.png"), np.zeros((200, 200, 3), np.uint8))
    with pytest.raises(SettingError, match="nothing to unlearn"):
        teach(detector, false_alarms=[(tmp_path / "blank.png", (10, 10, 50, 50))])


def test_the_command_prints_before_and_after_and_never_overwrites(tmp_path, capsys):
    data, out = str(draw_set(tmp_path / "signs", 10)), tmp_path / "m.model"
    assert main(["teach", data, "--classes", "Ring", "--out", str(out)]) == 0
    printed, content = capsys.readouterr().out, out.read_bytes()
    assert "Before, on 2 held-back frames" in printed
    assert "After" in printed
    assert Detector.load(out).classes[4:] == ("ring",)
    assert main(["teach", data, "--model", str(out), "--out", str(out)]) == 1
    assert "never overwrites" in capsys.readouterr().err
    assert out.read_bytes() == content
