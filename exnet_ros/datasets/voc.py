"""PASCAL VOC's XML, which LabelImg also writes."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from exnet_ros.datasets.labelled import LabelledFrame
from exnet_ros.datasets.objects import Labelled, as_shown, make_frame
from exnet_ros.datasets.pictures import Pictures
from exnet_ros.datasets.text import numbers
from exnet_ros.errors import DatasetError

# <pose> names the way that the object faces in the picture.
POSE_ALPHAS = {"right": 0.0, "frontal": math.pi / 2, "left": -math.pi, "rear": -math.pi / 2}


def is_voc(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.search(rb"<annotation[\s>]", file.read(2048).replace(b"\0", b"")))


def read_voc(label_file: Path, pictures: Pictures) -> list[LabelledFrame]:
    root = _parse(label_file)
    # The file's own name comes first: <filename> goes stale when the pair is renamed.
    stated = _text(root, "filename")
    names = [stated] if Path(stated).stem == label_file.stem else [label_file.stem, stated]
    image = pictures.find(label_file, str(label_file), *names)
    size = numbers([_text(root, f"size/{side}") or 0 for side in ("width", "height")], _place(root, "size"))
    listed = [_object(item) for item in root.findall("object")]
    return [make_frame(image, as_shown(image, listed, size, _place(root, "size")))]


def _object(item: Element) -> Labelled:
    box = []
    for side in ("bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax"):
        if item.find(side) is None:
            raise DatasetError(f"{_place(item)}: the object has no {side}")
        box += numbers([_text(item, side)], _place(item, side))
    return Labelled(
        _place(item),
        _text(item, "name"),
        box,
        alpha=POSE_ALPHAS.get(_text(item, "pose").lower(), math.nan),
        neutral=_text(item, "difficult").lower() in ("1", "true"),
    )


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _place(element: Element, path: str = ".") -> str:
    inner = element.find(path)
    return (element if inner is None else inner).attrib["place"]


def _parse(path: Path) -> Element:
    """A tree in which every element knows its file and line."""
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    body = data.lstrip()  # XML allows no blank line before its declaration
    skipped = data.count(b"\n", 0, len(data) - len(body))
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: builder.start(
        tag, {"place": f"{path}, line {parser.CurrentLineNumber + skipped}"}
    )
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        raise DatasetError(
            f"{path}, line {error.lineno + skipped}: {expat.ErrorString(error.code)}"
        ) from None
    except (LookupError, ValueError) as error:  # an encoding that expat lacks
        raise DatasetError(f"{path}, line 1: {error}") from None
    root = builder.close()
    if root.tag != "annotation":
        raise DatasetError(f"{_place(root)}: a VOC file starts with <annotation>, not <{root.tag}>")
    return root
