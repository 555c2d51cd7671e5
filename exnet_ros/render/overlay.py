"""Detections drawn on their frame."""

import colorsys
import unicodedata
import zlib

import cv2
import numpy as np

from exnet_ros.detections import Detections

Colour = tuple[int, ...]

# Okabe and Ito's palette, which people with colour blindness can tell apart, as BGR.
COLOURS = {
    "car": (233, 180, 86),
    "truck": (167, 121, 204),
    "pedestrian": (66, 228, 240),
    "cyclist": (0, 159, 230),
}
INK = (24, 20, 16)
FONT, TEXT_SIZE = cv2.FONT_HERSHEY_SIMPLEX, 0.42
GROUND_SQUASH = 0.65  # the heading's arrow lies on the road, seen from above and behind
SUBPIXEL_BITS = 4
# Along and across the heading, in half lengths.
ARROW = np.array(
    [[1, 0], [0.15, 0.55], [0.15, 0.2], [-0.85, 0.2], [-0.85, -0.2], [0.15, -0.2], [0.15, -0.55]]
)


def class_colour(name: str) -> Colour:
    """A class's BGR colour, the same in every run."""
    if name in COLOURS:
        return COLOURS[name]
    hue = zlib.crc32(name.encode(errors="replace")) % 360 / 360
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.55, 0.95))


def draw_detections(bgr: np.ndarray, found: Detections) -> np.ndarray:
    """A copy of the frame with each box, its caption, and its heading as an arrow on the road.

    An arrow that points up faces away from the camera, and one that points down faces it.
    """
    canvas = np.array(bgr, order="C")
    scale = drawing_scale(canvas)
    boxes = np.rint(found.boxes).astype(int).tolist()
    colours = [class_colour(label) for label in found.labels.tolist()]
    nearest_first = np.argsort(-found.boxes[:, 3]).tolist()
    for row in reversed(nearest_first):
        cv2.rectangle(canvas, boxes[row][:2], boxes[row][2:], colours[row], round(1.6 * scale))
        if np.isfinite(found.alphas[row]):
            _draw_heading(canvas, found.boxes[row], found.alphas[row], colours[row], scale)
    taken: list[tuple[int, ...]] = []
    for row in nearest_first:
        _draw_caption(canvas, caption(found, row), boxes[row], colours[row], scale, taken)
    return canvas


def drawing_scale(canvas: np.ndarray) -> float:
    """How much larger than on a 1280×720 frame lines and text are drawn."""
    return max(1.0, (canvas.shape[0] * canvas.shape[1] / (1280 * 720)) ** 0.5)


def caption(found: Detections, row: int) -> str:
    """Such as "#7 car 93% 21 m"."""
    words = [f"#{found.ids[row]}"] if found.ids[row] >= 0 else []
    words.append(found.labels[row])
    if np.isfinite(found.scores[row]):
        words.append(f"{found.scores[row]:.0%}")
    distance = np.linalg.norm(found.positions[row])
    if np.isfinite(distance):
        words.append(f"{distance:.{int(distance < 10)}f} m")
    return " ".join(words)


def heading_arrow(alpha: float) -> np.ndarray:
    """The outline of an arrow for an observation angle: 7×2, about the origin, x right and y down."""
    cos, sin = np.cos(alpha), np.sin(alpha)
    return ARROW @ np.array([[cos, sin], [-sin, cos]])


def draw_arrow(
    canvas: np.ndarray, centre: np.ndarray, radius: float, alpha: float, colour: Colour, scale: float
) -> None:
    """A heading's arrow, lying on the road."""
    points = centre + heading_arrow(alpha) * [radius, radius * GROUND_SQUASH]
    outline = [np.rint(points * 2**SUBPIXEL_BITS).astype(np.int32)]
    cv2.polylines(canvas, outline, True, INK, round(3 * scale), cv2.LINE_AA, SUBPIXEL_BITS)
    cv2.fillPoly(canvas, outline, colour, cv2.LINE_AA, SUBPIXEL_BITS)


def draw_text(canvas: np.ndarray, text: str, origin: tuple[int, int], colour: Colour, scale: float) -> None:
    """Write from the left end of the baseline."""
    cv2.putText(canvas, _ascii(text), origin, FONT, TEXT_SIZE * scale, colour, round(scale), cv2.LINE_AA)


def _ascii(text: str) -> str:
    """OpenCV 4's fonts have nothing else."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return "".join(letters).encode("ascii", "replace").decode()


def _draw_heading(canvas: np.ndarray, box: np.ndarray, alpha: float, colour: Colour, scale: float) -> None:
    radius = np.clip(0.4 * min(box[2:] - box[:2]), 13 * scale, 34 * scale)
    clearance = radius * GROUND_SQUASH + 2
    centre = np.array([(box[0] + box[2]) / 2, min(box[3] + clearance, canvas.shape[0] - clearance)])
    draw_arrow(canvas, centre, radius, alpha, colour, scale)


def _draw_caption(
    canvas: np.ndarray, text: str, box: list[int], colour: Colour, scale: float, taken: list[tuple[int, ...]]
) -> None:
    """Write above the box, and higher where captions that are already `taken` are in the way."""
    pad = round(3 * scale)
    (width, height), _ = cv2.getTextSize(_ascii(text), FONT, TEXT_SIZE * scale, round(scale))
    width, height = width + 2 * pad, height + 2 * pad
    left, top = max(min(box[0], canvas.shape[1] - width), 0), max(box[1] - height, 0)
    for other_left, other_top, other_right in sorted(taken, key=lambda other: -other[1]):
        if left < other_right and other_left < left + width and abs(top - other_top) <= height < other_top:
            top = other_top - height - 1
    taken.append((left, top, left + width))
    cv2.rectangle(canvas, (left, top), (left + width, top + height), colour, cv2.FILLED)
    draw_text(canvas, text, (left + pad, top + height - pad - 1), INK, scale)
