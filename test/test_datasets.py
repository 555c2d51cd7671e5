"""What is particular to each format of labelled data, and the matching of class names."""

import json
import math

import numpy as np
import pytest
from label_making import (
    OBJECTS,
    coco,
    coco_text,
    kitti,
    labelimg,
    picture,
    put,
    voc,
    voc_text,
    yolo,
    yolo_beside,
)
from PIL import Image, ImageOps

from exnet_ros.datasets import match_classes, read_set
from exnet_ros.errors import DatasetError

ROAD_USERS = ("car", "truck", "pedestrian", "cyclist")


@pytest.fixture
def root(tmp_path):
    picture(tmp_path / "set/a.jpg")
    return tmp_path / "set"


def test_the_three_real_exports_give_the_same_boxes(shared_data):
    def rows(name):
        frames = read_set(shared_data / "label_formats" / name, "val").frames
        pairs = [(frame, index) for frame in frames for index in range(len(frame.boxes))]
        return sorted((each.image, each.labels[index], *each.boxes[index].round(2)) for each, index in pairs)

    assert len(rows("voc")) == 31 and rows("voc")[0][1:] == ("person", 174, 101, 349, 351)
    assert rows("voc") == rows("coco") == rows("coco/instances_default.json") == rows("yolo") == rows("")


def test_kittis_columns_and_special_classes(tmp_path):
    kitti(tmp_path, {"a": []}, "val")
    lines = [f"{name} 0.25 2 1.5 1 2 30 40 1.4 1.6 4.2 -3 1.7 20 1.3" for name in ("Car", "Van", "Tram")]
    put(
        tmp_path / "training/label_2/a.txt",
        "\n".join([*lines, "DontCare -1 -1 -10 5 6 7 8 -1 -1 -1 -1000 -1000 -1000 -10"]),
    )
    put(tmp_path / "drives.csv", "id,drive\na,north\n")
    put(tmp_path / "complete_classes.txt", "Car\ntraffic light\n")
    labelled = read_set(tmp_path, "val")
    (frame,) = labelled.frames
    assert (frame.labels.tolist(), frame.neutral.tolist()) == (["car", "car"], [False, True])
    assert (frame.truncation[0], frame.occlusion[0], frame.alphas[0], frame.drive) == (0.25, 2, 1.5, "north")
    assert (frame.sizes[0].tolist(), frame.locations[0].tolist()) == ([4.2, 1.6, 1.4], [-3, 1.7, 20])
    assert (frame.dont_care.tolist(), frame.other_objects.tolist()) == ([[5, 6, 7, 8]], [[1, 2, 30, 40]])
    assert labelled.complete_classes == ("car", "traffic light")


def test_a_2d_set_in_kittis_format_keeps_its_trams_and_vans(tmp_path):
    kitti(tmp_path, {"a": [("Tram", (1, 2, 30, 40)), ("Van", (1, 2, 30, 40))]}, "")
    assert read_set(tmp_path, "val").classes == ("tram", "van")


def test_voc_gives_difficult_and_pose_but_not_parts(root):
    part = "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>"
    put(
        root / "a.xml",
        voc_text("a", OBJECTS["b"], extra=f"<pose>Frontal</pose><difficult>1</difficult>{part}"),
    )
    (frame,) = read_set(root, "val").frames
    assert (frame.boxes.tolist(), frame.neutral[0], frame.alphas[0]) == (
        [[150, 30, 170, 90]],
        True,
        math.pi / 2,
    )


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_from_a_tool_that_ignored_exif_are_turned(root, orientation):
    with Image.open(picture(root / "a.jpg", orientation)) as stored:
        stored.paste("white", (10, 20, 40, 150))
        shown_box = ImageOps.exif_transpose(stored).getbbox()
    put(root / "a.xml", voc_text("a", [("car", (10, 20, 40, 150))], size=(100, 200)))
    assert read_set(root, "val").frames[0].boxes.tolist() == [list(shown_box)]


def test_coco_gives_crowds_outlines_and_foreign_paths(root):
    document = json.loads(coco_text({"a": OBJECTS["a"]}))
    document["images"][0]["file_name"] = "C:\\Users\\me\\a.jpg"
    document["annotations"][0]["iscrowd"] = 1
    document["annotations"][1] |= {"bbox": [], "segmentation": [[5, 6, 50, 9, 20, 70]], "image_id": "0"}
    (frame,) = read_set(put(root / "any.json", json.dumps(document)), "val").frames
    assert (frame.dont_care.tolist(), frame.boxes.tolist()) == ([[10, 20, 60, 50]], [[5, 6, 50, 70]])


@pytest.mark.parametrize(
    ("layout", "folder"), [(yolo, "labels"), (yolo, "labels/val"), (coco, "annotations")]
)
def test_the_label_folder_finds_its_pictures_though_splits_share_names(tmp_path, layout, folder):
    for split in ("train", "val"):
        layout(tmp_path, OBJECTS, split)
    labelled = read_set(tmp_path / folder, "val")
    assert [frame.image.parent.name[:3] for frame in labelled.frames] == ["val"] * 3
    assert labelled.classes == ("car", "person", "traffic light")


def test_a_lost_picture_is_not_replaced_by_its_namesake_from_another_split_or_set(tmp_path):
    for split in ("train", "val"):
        yolo(tmp_path / "set", OBJECTS, split)
    (tmp_path / "images").mkdir()
    (tmp_path / "set/images/val/a.jpg").rename(tmp_path / "images/a.jpg")
    with pytest.raises(DatasetError, match="a.txt: no picture named 'a'"):
        read_set(tmp_path / "set", "val")


def test_labels_with_splits_win_over_leftovers(tmp_path):
    voc(tmp_path, OBJECTS, "val")
    put(tmp_path / "export.json", coco_text({"a": OBJECTS["b"]}))
    assert len(read_set(tmp_path, "val").frames) == 3


def test_yolo_classes_without_names_are_numbered(root):
    put(root / "a.txt", "4 0.5 0.5 0.2 0.2\n")
    assert read_set(root, "val").classes == ("class_4",)


def test_two_kinds_of_labels_that_differ_are_ambiguous(tmp_path):
    labelimg(tmp_path, OBJECTS, "")
    yolo_beside(tmp_path, OBJECTS | {"c": OBJECTS["b"]}, "")
    with pytest.raises(DatasetError, match="labels that differ, as VOC .* and YOLO"):
        read_set(tmp_path, "val")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no KITTI, VOC XML, COCO JSON or YOLO labels"),
        ({"a.txt": "\n0 50 50 20 20"}, "a.txt, line 2: .* fractions"),
        ({"a.txt": "0 0,5 0,5 0,2 0,2"}, "a.txt, line 1: '0,5' is not a number"),
        ({"a.txt": "0 0.5 0.5 0.2 0.2 0.9"}, "a.txt, line 1: .* not 5"),
        (
            {"a.txt": "3 0.5 0.5 0.2 0.2", "classes.txt": "car"},
            "line 1: .*classes.txt has no name for class 3",
        ),
        ({"a.txt": "0 0.5 0.5 0.2 0.2", "classes.txt": "car", "obj.names": "cat"}, "differently"),
        ({"b.txt": "0 0.5 0.5 0.2 0.2"}, "b.txt: no picture named 'b'"),
        ({"a.txt": "0 0.5 0.5 0.2 0.2", "a.png": ""}, "the picture could be"),
        ({"a.txt": "Car 0 0 0 1 2 3 4"}, "a.txt, line 1: a KITTI line .* not 7"),
        ({"a.txt": "Car 0 0 90 1 2 3 4 1 1 1 1 1 1 0"}, "line 1: alpha is 90"),
        ({"a.xml": voc_text("a", [("car", (50, 50, 20, 20))])}, "a.xml, line 5: .* negative width"),
        (
            {"a.xml": voc_text("a", OBJECTS["a"], size=(400, 200))},
            "line 4: .* 400×200 pixels, but .* 200×100",
        ),
        ({"a.xml": voc_text("a", OBJECTS["a"])[:150]}, r"a.xml, line \d+: "),
        ({"a.json": coco_text({"a": [("car", (0.1, 0.1, 0.5, 0.5))]})}, r"annotations\[0\]: .* fractions"),
        ({"a.json": coco_text({"a": []}), "b.json": coco_text({"a": []})}, "a.jpg 2 times"),
        ({"data.yaml": "names: [car]\nval: /mnt/gone/val"}, "data.yaml, line 2: /mnt/gone/val is not there"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(root, files, message):
    for name, text in files.items():
        put(root / name, text)
    with pytest.raises(DatasetError, match=message):
        read_set(root, "val")


def test_classes_match_the_models_and_riders_are_joined(root):
    names = {"person": (40, 10, 60, 70), "bicycle": (30, 40, 80, 90), "Person": (150, 10, 170, 90)}
    put(root / "a.xml", voc_text("a", [*names.items(), ("bus", (1, 1, 20, 20)), ("van", (1, 1, 9, 9))]))
    labelled = read_set(root, "val")
    matched = match_classes(labelled, ROAD_USERS)
    assert matched.frames[0].labels.tolist() == ["cyclist", "pedestrian", "truck", "car"]
    assert matched.frames[0].boxes[0].tolist() == [30, 10, 80, 90]
    assert matched.complete_classes == ("bicycle", "car", "cyclist", "pedestrian")  # buses are not all trucks
    assert match_classes(labelled, (*ROAD_USERS, "person", "bus", "van")).classes == labelled.classes
    assert np.isin("bicycle", match_classes(labelled, (*ROAD_USERS, "bicycle")).classes)
