import json
from dataclasses import replace
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest

from exnet_ros import Detections, Detector
from exnet_ros.cli.main import main
from exnet_ros.datasets import read_set
from exnet_ros.evaluate import evaluate
from exnet_ros.explanation import ExemplarTerm, PartTerm
from exnet_ros.render.exemplar_band import draw_explained
from exnet_ros.render.explanation_page import ExplainedFrame
from exnet_ros.render.mistakes import worst_false_alarms, worst_misses
from exnet_ros.render.pictures import ExemplarPictures
from exnet_ros.render.report import write_report
from exnet_ros.render.terms import share_of, sum_rows
from exnet_ros.sources.images import read_image

MARKUP = "\"'><script>alert(1)</script><blink onload=x>&amp; {{ 7 * 7 }} é"


class Page(HTMLParser):
    """A page's elements and text, as a browser would divide them."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]

    def count(self, wanted):
        return sum(tag == wanted for tag, _ in self.elements)

    def check_is_inert_and_whole(self):
        assert not self.count("script") and not self.count("blink") and not self.values("onload")
        targets = {f"#{anchor}" for anchor in [*self.values("id"), "closed"]}
        assert all(
            link in targets or link.startswith("data:") for link in self.values("href") + self.values("src")
        )


@pytest.fixture(scope="module")
def labelled(shared_data):
    """Two frames with several cars in plain view."""
    whole = read_set(shared_data / "kitti", "train")
    busy = [frame for frame in whole.frames if ((frame.labels == "car") & (frame.occlusion == 0)).sum() > 4]
    return replace(whole, frames=(busy[0], busy[-1]))


@pytest.fixture(scope="module")
def explained(detector, labelled):
    frame = ExplainedFrame.make(detector, read_image(labelled.frames[0].image), box=(20, 10, 120, 70))
    assert frame.detections
    return frame


def exemplar(**changes):
    return replace(
        ExemplarTerm(7, 0.5, 0.8, 0.5, "set", "0.png", (0, 0, 40, 20), False, 0.0, False, b""), **changes
    )


def test_the_command_writes_a_page_and_json_whose_terms_add_up(labelled, detector, tmp_path, monkeypatch):
    image = labelled.frames[0].image
    monkeypatch.chdir(tmp_path)
    assert main(["explain", str(image), "--box", "20", "10", "120", "70"]) == 0
    document = json.loads((tmp_path / f"{image.stem}.explain.json").read_text())
    found = detector.detect(read_image(image))
    assert [each["probability"] for each in document["detections"]] == pytest.approx(found.scores)
    assert {each["label"] for each in document["answers"]} == set(detector.classes)
    for each in document["detections"] + document["answers"]:
        terms = [
            each["constant"],
            each["first_stage"],
            *(t["term"] for t in each["exemplars"] + each["parts"]),
        ]
        assert sum(terms) == pytest.approx(each["score"], abs=1e-4)
    page = Page(tmp_path / f"{image.stem}.explain.html")
    page.check_is_inert_and_whole()
    assert page.count("article") == len(found) + len(detector.classes)
    assert document["detections"][0]["exemplars"][0]["frame"] in page.text


def test_the_command_loses_no_file_of_the_users(tmp_path, capsys):
    image, labels = tmp_path / "a.png", tmp_path / "a.json"
    cv2.imwrite(str(image), np.zeros((1, 1, 3), np.uint8))
    labels.write_text('{"shapes": []}')
    before = image.read_bytes()
    assert main(["explain", str(image), "--out", str(tmp_path / "a.html")]) == 1
    assert "would be lost" in capsys.readouterr().err
    assert main(["explain", str(image), "--out", str(image)]) == 1
    assert (labels.read_text(), image.read_bytes()) == ('{"shapes": []}', before)
    for _ in range(2):
        assert main(["explain", str(image), "--out", str(tmp_path / "b.html")]) == 0
    assert "No detections" in Page(tmp_path / "b.html").text


@pytest.mark.parametrize("box", ["50 50 10 10", "nan 0 10 10", "500 500 600 600"])
def test_a_bad_box_is_an_error_and_writes_nothing(tmp_path, box):
    image = tmp_path / "a.png"
    cv2.imwrite(str(image), np.zeros((64, 64, 3), np.uint8))
    assert main(["explain", str(image), "--out", str(tmp_path / "a.html"), "--box", *box.split()]) == 1
    assert list(tmp_path.iterdir()) == [image]


def test_the_rows_on_the_page_add_up_to_the_score(explained):
    for why in explained.detections + explained.answers:
        assert sum(term for _, term in sum_rows(why)) == pytest.approx(why.score, abs=1e-4)


def test_shares_are_of_the_terms_in_favour(explained):
    terms = tuple(exemplar(term=term) for term in (2.0, -1.0, 0.5))
    why = replace(
        explained.detections[0], first_stage=1.0, exemplars=terms, parts=(PartTerm(0, 0.5, (0,) * 4),)
    )
    assert [share_of(each.term, why) for each in terms] == [0.5, -0.25, 0.125]


def test_names_stay_text_and_thumbnails_and_parts_are_shown(explained, tmp_path):
    jpeg = cv2.imencode(".jpg", np.zeros((8, 8, 3), np.uint8))[1].tobytes()
    terms = exemplar(set=MARKUP, frame=MARKUP, alpha=np.nan), exemplar(term=-0.3, thumbnail=jpeg)
    why = replace(explained.detections[0], label=MARKUP, exemplars=terms, nearest=terms, alpha=np.nan)
    why = replace(why, parts=(PartTerm(31, 0.25, why.box),))
    frame = replace(explained, name=MARKUP + "\udcff", detections=[why], answers=[why])
    frame.write_html(tmp_path / "a.html")
    frame.write_json(tmp_path / "a.json")
    page = Page(tmp_path / "a.html")
    page.check_is_inert_and_whole()
    assert f"{MARKUP}/{MARKUP}" in page.text and "part 31" in page.text and "taught false alarm" in page.text
    assert page.count("img") == page.values("class").count("glyph") == page.values("class").count("part") == 2
    assert json.loads((tmp_path / "a.json").read_text())["detections"][0]["alpha"] is None


def test_pictures_come_from_the_data_only_where_the_label_matches(labelled, tmp_path):
    bgr = np.zeros((100, 200, 3), np.uint8)
    bgr[:, :100] = 255
    cv2.imwrite(str(tmp_path / "0.png"), bgr)
    frame = replace(labelled.frames[0], image=tmp_path / "0.png", boxes=np.array([[60.0, 20, 140, 60]]))
    pictures = ExemplarPictures([replace(labelled, frames=(frame,))])
    own = exemplar(frame="0.jpg", box=(60, 20, 140, 60))
    assert pictures.of(own)[0, [0, -1], 0].tolist() == [255, 0]
    assert pictures.of(replace(own, mirrored=True))[0, [0, -1], 0].tolist() == [0, 255]
    assert pictures.of(replace(own, box=(0, 0, 40, 20))) is None
    assert pictures.of(replace(own, frame="1.png")) is None


def test_the_band_has_one_height_and_shows_thumbnails(explained):
    red = cv2.imencode(".jpg", np.full((8, 8, 3), (0, 0, 255), np.uint8))[1].tobytes()
    why = replace(explained.detections[0], exemplars=(exemplar(thumbnail=red), exemplar()))
    blank = np.zeros_like(explained.bgr)
    drawn = draw_explained(blank, Detections([why.box], [0.9], [why.label]), [why])
    assert drawn.shape == draw_explained(blank, Detections.empty(), []).shape
    assert (np.abs(drawn[len(blank) :].astype(int) - (0, 0, 255)).max(axis=2) < 8).sum() >= 64 * 64
    assert draw_explained(blank[:1, :1], Detections([[0, 0, 1, 1]], [0.9], ["car"]), [why]).shape[1] == 1


def test_mistakes_are_the_worst_and_carry_their_own_explanations(detector, labelled):
    frame = labelled.frames[0]
    found = [detector.detect(read_image(frame.image))]
    sky = np.tile([[20.0, 5, 90, 50], [200, 5, 290, 80]], (len(frame.boxes), 1))[: len(frame.boxes)]
    visible = {"occlusion": 0 * frame.occlusion, "neutral": frame.neutral & False}
    wrong = replace(labelled, frames=(replace(frame, boxes=sky, dont_care=sky[:0], **visible),))
    score = evaluate(wrong, found, "voc")["car"]
    alarms = worst_false_alarms(score, wrong, found, detector, 0.5)
    cars = found[0].scores[found[0].labels == "car"][: len(alarms)]
    assert alarms and [each.explanation.probability for each in alarms] == pytest.approx(cars)
    assert {each.cause for each in alarms} == {"nothing is labelled here"}
    misses = worst_misses(score, wrong, detector, 0.5)
    assert misses[0].box.tolist() == [200, 5, 290, 80] and misses[0].explanation.outcome != "detected"


def test_the_report_links_each_mistake_and_keeps_names_as_text(detector, labelled, tmp_path):
    classes = tuple(
        replace(each, name=MARKUP) if each.name == "car" else each for each in detector.model.classes
    )
    renamed = Detector(replace(detector.model, classes=classes), min_score=0.05)
    frames = []
    for index, frame in enumerate(labelled.frames):
        image = tmp_path / f"<blink>{index}.jpg"
        image.write_bytes(frame.image.read_bytes())
        labels = np.where(frame.labels == "car", MARKUP, frame.labels)
        frames.append(replace(frame, image=image, labels=labels, boxes=frame.boxes - [0, 100 * index] * 2))
    named = replace(labelled, name=MARKUP, frames=tuple(frames), complete_classes=(MARKUP, "tram"))
    found = [renamed.detect(read_image(frame.image)) for frame in frames]
    evaluation = evaluate(named, found)
    write_report(tmp_path / "report.html", renamed, named, found, evaluation)
    page = Page(tmp_path / "report.html")
    page.check_is_inert_and_whole()
    assert MARKUP in page.text and "<blink>1.jpg" in page.text and f"{evaluation[MARKUP].ap:.1f}" in page.text
    assert {"#miss-1-1", "#false-1-1"} <= set(page.values("href"))
