"""A short synthetic drive. Every pixel is drawn here, and no model has trained on it.

The world's frame is x along the road, y left and z up, with the camera above its origin.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from exnet_ros.demo.car import LENGTH, WIDTH, Colour, Face, car_faces

SIZE = (1280, 400)
FOCAL, CENTRE, CAMERA_HEIGHT = 720.0, (640.0, 170.0), 1.6
RATE, FRAMES, SPEED = 10.0, 60, 8.0  # Hz, frames, and the camera's metres a second
OVERSAMPLING = 2
EYE = np.array([0, 0, CAMERA_HEIGHT])
SUN = np.array([-0.45, 0.4, 0.8])
SKY, HAZE = np.array([240, 205, 170]), np.array([238, 230, 222])


class Car(NamedTuple):
    paint: Colour
    start: tuple[float, float]  # x, y
    yaw: float
    speed: float


TRAFFIC = [
    Car((168, 166, 162), (12, -0.2), 0, 8.8),
    Car((38, 36, 150), (9, -3.6), 0, 9.8),
    Car((120, 68, 36), (40, 3.8), np.pi, 4),
    Car((215, 215, 212), (72, 3.7), np.pi, 4),
    Car((52, 50, 48), (34, 9.5), -1.9, 0),
    Car((80, 110, 70), (62, 9.5), -1.3, 0),
]


class DrawnFrame(NamedTuple):
    bgr: np.ndarray
    boxes: np.ndarray  # N×4, of the cars that are whole, nearly unhidden and at least 30 px tall


def synthetic_drive(frames: range = range(FRAMES)) -> Iterator[DrawnFrame]:
    random = np.random.default_rng(0)
    backdrop, grain = _backdrop(random), random.normal(0, 1, (256, 256)).astype(np.float32)
    noise = random.normal(0, 2, (SIZE[1] + FRAMES, SIZE[0], 3)).astype(np.int16)
    models = [car_faces(car.paint) for car in TRAFFIC]
    for index in frames:
        seconds = index / RATE
        canvas = backdrop.copy()
        _draw_road(canvas, grain, SPEED * seconds)
        owners = np.zeros(canvas.shape[:2], np.uint8)
        places = [_place(car, seconds) for car in TRAFFIC]
        drawn = {}
        for number in sorted(range(len(TRAFFIC)), key=lambda number: -places[number][0]):
            if places[number][0] > 3.5:
                outline = _draw_car(canvas, models[number], places[number], TRAFFIC[number].yaw)
                cv2.fillConvexPoly(owners, outline, number + 1)
                drawn[number + 1] = outline
        bgr = cv2.GaussianBlur(cv2.resize(canvas, SIZE, interpolation=cv2.INTER_AREA), (0, 0), 0.6)
        bgr = np.clip(bgr + noise[index % FRAMES :][: SIZE[1]], 0, 255).astype(np.uint8)
        yield DrawnFrame(bgr, _plain_boxes(drawn, owners))


def _place(car: Car, seconds: float) -> np.ndarray:
    velocity = car.speed * np.array([np.cos(car.yaw), np.sin(car.yaw)]) - [SPEED, 0]
    return np.array([*(car.start + velocity * seconds), 0])


def _pixels(points: np.ndarray) -> np.ndarray:
    """…×3 points of the world to …×2 whole pixels of the oversampled canvas."""
    rays = points - EYE
    return np.rint((CENTRE - FOCAL * rays[..., 1:] / rays[..., :1]) * OVERSAMPLING).astype(np.int32)


def _backdrop(random: np.random.Generator) -> np.ndarray:
    """The sky, and a far line of trees."""
    width, height = (side * OVERSAMPLING for side in SIZE)
    horizon = int(CENTRE[1]) * OVERSAMPLING
    fade = np.clip(np.arange(height) / horizon, 0, 1)[:, None, None]
    canvas = np.repeat(SKY * (1 - fade) + HAZE * fade, width, axis=1).astype(np.uint8)
    for x in random.uniform(0, width, 150):
        tall = random.uniform(0.4, 1) * (50 + 0.2 * abs(x - width / 2))
        green = np.array([50, 88, 62]) * random.uniform(0.6, 1.2)
        for dx, up, light in random.uniform([-0.3, 0, 0.5], [0.3, 1, 1.4], (120, 3)):
            centre = (int(x + dx * tall * (1.3 - up)), int(horizon - up * tall) + 8)
            cv2.circle(canvas, centre, int(3 + tall / 30), (green * light).tolist(), cv2.FILLED)
    return canvas


def _draw_road(canvas: np.ndarray, grain: np.ndarray, travelled: float) -> None:
    first_row = int(CENTRE[1]) + 4
    rows, columns = np.mgrid[first_row : SIZE[1], : SIZE[0]].astype(np.float32)
    ahead = FOCAL * CAMERA_HEIGHT / (rows - CENTRE[1])
    left, along = (CENTRE[0] - columns) * ahead / FOCAL, ahead + travelled
    texture = sum(
        weight * cv2.remap(grain, left * scale, along * scale, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        for weight, scale in ((0.03, 0.7), (0.045, 14))
    )
    is_dash = (abs(left + 1.8) < 0.07) & (along % 9 < 3)
    is_line = (abs(left - 1.9) < 0.07) | (abs(abs(left - 0.1) - 5.5) < 0.08)
    surface = np.select(
        [is_dash | is_line, (left > -6.2) & (left < 6.3), (left > 0) & (left < 13)], [0, 1, 2], 3
    )
    colours = np.array([(215, 218, 218), (112, 108, 106), (138, 142, 146), (66, 118, 92)], np.float32)
    ground = cv2.convertScaleAbs(colours[surface] * (1 + np.asarray(texture)[..., None]))
    canvas[first_row * OVERSAMPLING :] = cv2.resize(ground, None, fx=OVERSAMPLING, fy=OVERSAMPLING)


def _draw_car(canvas: np.ndarray, faces: list[Face], place: np.ndarray, yaw: float) -> np.ndarray:
    """Returns the car's outline on the canvas."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    footprint = np.array([[1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0]]) * [LENGTH / 2, WIDTH / 2, 0]
    _draw_shadow(canvas, _pixels(footprint * 1.06 @ turn + place))

    corners = [face.corners @ turn + place for face in faces]
    normals = np.array([face.normal for face in faces]) @ turn
    sights = np.array([points.mean(axis=0) for points in corners]) - EYE
    distances = np.linalg.norm(sights, axis=1)
    facing = np.sum(normals * sights, axis=1) / distances
    # Paint and glass mirror the sky where a ray bounces upwards, and the road where it does not.
    upwards = sights[:, 2] / distances - 2 * facing * normals[:, 2]
    mirrored = np.where(upwards[:, None] > 0.05, SKY + (HAZE - SKY) * (1 - upwards[:, None]), 70)
    gloss = np.array([face.gloss for face in faces]) * (1 + 2 * (1 + facing).clip(0, 1) ** 3)
    light = 0.62 + 0.5 * np.clip(normals @ SUN, -0.25, 1)
    colours = np.array([face.colour for face in faces]) * light[:, None]
    colours += gloss[:, None] * (mirrored - colours)

    outlines = [_pixels(points) for points in corners]
    for row in np.lexsort([-distances, [face.layer for face in faces]]):
        if facing[row] < 0:
            cv2.fillPoly(canvas, [outlines[row]], colours[row].tolist())
    return cv2.convexHull(np.vstack(outlines))[:, 0]


def _draw_shadow(canvas: np.ndarray, outline: np.ndarray) -> None:
    softness = max(int(np.ptp(outline[:, 0])) // 30, 2)
    low = np.maximum(outline.min(axis=0) - 2 * softness, 0)
    high = np.maximum(outline.max(axis=0) + 2 * softness, 0)
    patch = canvas[low[1] : high[1], low[0] : high[0]]
    if patch.size:
        light = np.ones(patch.shape[:2], np.float32)
        cv2.fillConvexPoly(light, outline - low, 0.14)
        patch[:] = patch * cv2.blur(light, (2 * softness, softness))[..., None]


def _plain_boxes(outlines: dict[int, np.ndarray], owners: np.ndarray) -> np.ndarray:
    boxes = []
    for number, outline in outlines.items():
        box = np.concatenate([outline.min(axis=0), outline.max(axis=0)]) / OVERSAMPLING
        seen = np.count_nonzero(owners == number) / cv2.contourArea(outline)
        if seen > 0.9 and box[3] - box[1] >= 30 and box.min() >= 0 and (box[2:] <= SIZE).all():
            boxes.append(box)
    return np.reshape(boxes, (-1, 4))
