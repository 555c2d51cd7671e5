"""One small labelled set, written in each format and layout."""

import json

from PIL import Image

WIDTH, HEIGHT = 200, 100
OBJECTS = {
    "a": [("car", (10, 20, 60, 50)), ("traffic light", (100, 5, 120, 45))],
    "b": [("person", (150, 30, 170, 90))],
    "c": [],
}
NAMES = ["person", "car", "traffic light"]


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def picture(path, orientation=1):
    """A picture that is shown as WIDTH×HEIGHT."""
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.new("RGB", (HEIGHT, WIDTH) if orientation > 4 else (WIDTH, HEIGHT)).save(path, exif=exif)
    return path


def kitti_text(objects):
    return "".join(f"{name} 0 0 0 {' '.join(map(str, box))} 0 0 0 0 0 0 0\n" for name, box in objects)


def voc_text(stem, objects, size=(WIDTH, HEIGHT), extra=""):
    items = [
        f"<object>\n<name>{name}</name>{extra}\n<bndbox><xmin>{box[0]}</xmin><ymin>{box[1]}</ymin>\n"
        f"<xmax>{box[2]}</xmax><ymax>{box[3]}</ymax></bndbox>\n</object>\n"
        for name, box in objects
    ]
    return (
        f'<?xml version="1.0"?>\n<annotation>\n<filename>{stem}.jpg</filename>\n'
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{''.join(items)}</annotation>\n"
    )


def yolo_text(objects, as_polygons=False):
    lines = []
    for name, (left, top, right, bottom) in objects:
        box = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
        values = [left, top, right, top, (left + right) / 2, bottom] if as_polygons else box
        fractions = [value / (WIDTH, HEIGHT)[index % 2] for index, value in enumerate(values)]
        lines.append(" ".join(map(str, [NAMES.index(name), *fractions])) + "\n")
    return "".join(lines)


def coco_text(frames):
    sides = {"width": WIDTH, "height": HEIGHT}
    document = {
        "images": [{"id": index, "file_name": f"{stem}.jpg", **sides} for index, stem in enumerate(frames)],
        "categories": [{"id": index + 7, "name": name} for index, name in enumerate(NAMES)],
        "annotations": [
            {"image_id": index, "category_id": NAMES.index(name) + 7, "bbox": [x, y, right - x, bottom - y]}
            for index, objects in enumerate(frames.values())
            for name, (x, y, right, bottom) in objects
        ],
    }
    return json.dumps(document, indent=1)


def _list(path, frames):
    put(path, "".join(f"{stem}\n" for stem in frames))


def kitti(root, frames, split):
    for stem, objects in frames.items():
        picture(root / f"training/image_2/{stem}.jpg")
        picture(root / f"training/image_3/{stem}.jpg")
        put(root / f"training/label_2/{stem}.txt", kitti_text(objects))
        put(root / f"training/calib/{stem}.txt", "P2: 1 0 0 0 0 1 0 0 0 0 1 0\n")
    if split:
        _list(root / f"ImageSets/{split}.txt", frames)


def kitti_folders(root, frames, split):
    for stem, objects in frames.items():
        picture(root / split / f"images/{stem}.jpg")
        put(root / split / f"labels/{stem}.txt", kitti_text(objects))


def voc(root, frames, split):
    for stem, objects in frames.items():
        picture(root / f"JPEGImages/{stem}.jpg")
        picture(root / f"SegmentationClass/{stem}.png")
        put(root / f"Annotations/{stem}.xml", voc_text(stem, objects))
    if split:
        _list(root / f"ImageSets/Main/{split}.txt", frames)
        put(root / f"ImageSets/Main/car_{split}.txt", "a -1\n")


def labelimg(root, frames, split):
    for stem, objects in frames.items():
        picture(root / split / f"{stem}.jpg")
        put(root / split / f"{stem}.xml", voc_text("renamed since", objects))
    picture(root / split / "not labelled yet.jpg")
    put(root / "project.xml", "<project><module/></project>")


def coco(root, frames, split):
    for stem in frames:
        picture(root / f"{split or 'images'}2017/{stem}.jpg")
    put(root / f"annotations/instances_{split}2017.json", coco_text(frames))
    put(root / f"annotations/person_keypoints_{split}2017.json", coco_text(frames))
    put(root / f"annotations/captions_{split}2017.json", '{"images": [], "annotations": []}')


def coco_beside(root, frames, split):
    for stem in frames:
        picture(root / split.replace("val", "valid") / f"{stem}.jpg")
    put(root / split.replace("val", "valid") / "_annotations.coco.json", coco_text(frames))


def yolo(root, frames, split, as_polygons=False):
    for stem, objects in frames.items():
        picture(root / "images" / split / f"{stem}.jpg")
        if objects:
            put(root / "labels" / split / f"{stem}.txt", yolo_text(objects, as_polygons))
    put(root / "classes.txt", "\n".join(NAMES))


def yolo_beside(root, frames, split):
    for stem, objects in frames.items():
        picture(root / split / f"{stem}.jpg")
        put(root / split / f"{stem}.txt", yolo_text(objects))
    put(root / split / "classes.txt", "\n".join(NAMES))
    put(root / split / "README.txt", "Labelled in March\n")


def yolo_from_windows(root, frames, split):
    yolo(root, frames, split, as_polygons=True)
    (root / "classes.txt").unlink()
    entries = (
        "train: images\\train\nval: D:\\sets\\mine\\images\\val" if split else "train: images\nval: images"
    )
    put(
        root / "data.yaml",
        f"path: D:/sets/mine\n{entries}\nnames:\n  0: person\n  1: car\n  2: traffic light\n",
    )


def yolo_from_roboflow(root, frames, split):
    yolo(root / (split or "all"), frames, "")
    entries = [f"{name}: ../{name if split else 'all'}/images" for name in ("train", "val")]
    put(root / "data.yaml", "\n".join([*entries, f"names: {NAMES}\n"]))


LAYOUTS = [kitti, kitti_folders, voc, labelimg, coco, coco_beside, yolo, yolo_beside]
LAYOUTS += [yolo_from_windows, yolo_from_roboflow]
