"""A drawn car: a lofted body with glass, lamps and wheels, in metres (x forward, y left, z up)."""

from typing import NamedTuple

import numpy as np

Colour = tuple[int, int, int]  # BGR
GLASS, RUBBER, TRIM, STEEL = (30, 27, 22), (16, 16, 17), (28, 28, 30), (160, 160, 158)
RED_LAMP, WHITE_LAMP, PLATE = (28, 22, 165), (225, 228, 225), (215, 220, 220)
LENGTH, WIDTH, HEIGHT = 4.2, 1.76, 1.48
BODY, FITTING, DETAIL, FINE = range(4)  # a later layer is drawn over an earlier one

# Cross-sections from tail to nose: x, half width, height of the waist, height of the top.
SECTIONS = np.array(
    [
        (-2.10, 0.74, 0.62, 0.66),
        (-2.04, 0.82, 0.92, 1.00),
        (-1.96, 0.85, 0.98, 1.06),
        (-1.58, 0.87, 0.99, 1.40),
        (-1.35, 0.88, 0.98, 1.45),
        (-0.42, 0.88, 0.95, 1.48),
        (-0.30, 0.88, 0.95, 1.48),
        (0.30, 0.88, 0.93, 1.43),
        (1.08, 0.88, 0.91, 1.00),
        (1.55, 0.86, 0.84, 0.92),
        (1.96, 0.80, 0.72, 0.78),
        (2.10, 0.68, 0.58, 0.62),
    ]
)
SIDE_WINDOWS, SCREENS = (4, 6, 7), (2, 7)  # the sections that glass starts at


class Face(NamedTuple):
    corners: np.ndarray  # K×3
    normal: np.ndarray  # outward, of unit length
    colour: Colour
    gloss: float  # how much of its surroundings it mirrors
    layer: int


def car_faces(paint: Colour) -> list[Face]:
    left = [*_body(paint), *_ends(), *_side()]
    mirror = np.array([1, -1, 1])
    return left + [face._replace(corners=face.corners * mirror, normal=face.normal * mirror) for face in left]


def _outline(x: float, half: float, waist: float, top: float) -> np.ndarray:
    """The left half of a cross-section, from the sill up and over to the middle."""
    roof = half - 0.1 - 0.4 * (top - waist)
    heights = [0.2, 0.32, 0.5 * (0.32 + waist), waist - 0.08, waist, top - 0.045, top - 0.015, top]
    widths = [half - 0.06, half - 0.01, half, half - 0.02, half - 0.06, roof, roof - 0.07, 0]
    return np.column_stack([np.full(8, x), widths, heights])


def _body(paint: Colour) -> list[Face]:
    rings = [_outline(*section) for section in SECTIONS]
    faces = []
    for section, (back, front) in enumerate(zip(rings, rings[1:], strict=False)):
        for band in range(7):
            corners = np.array([back[band], back[band + 1], front[band + 1], front[band]])
            normal = np.cross(corners[2] - corners[0], corners[3] - corners[1])
            is_glass = (band == 4 and section in SIDE_WINDOWS) or (band == 6 and section in SCREENS)
            colour, gloss = (GLASS, 0.16) if is_glass else (TRIM, 0.02) if band == 0 else (paint, 0.2)
            faces.append(Face(corners, normal / np.linalg.norm(normal), colour, gloss, BODY))
    for ring, way in ((rings[0], -1), (rings[-1], 1)):
        cap = np.vstack([ring, ring[0] * [1, 0, 1]])
        faces.append(Face(cap, np.array([way, 0, 0]), paint, 0.1, BODY))
    return faces


def _ends() -> list[Face]:
    # x, y and z each as (from, to); x is taken at the patch's bottom and top.
    patches = [
        ((-2.07, -2.02), (0.50, 0.82), (0.78, 0.96), RED_LAMP, FITTING),
        ((-2.07, -2.05), (0.54, 0.70), (0.81, 0.85), (150, 160, 205), DETAIL),
        ((-2.10, -2.10), (0.00, 0.72), (0.20, 0.38), TRIM, FITTING),
        ((-2.10, -2.09), (0.00, 0.76), (0.62, 0.645), TRIM, FITTING),
        ((-2.11, -2.11), (0.00, 0.26), (0.45, 0.57), PLATE, DETAIL),
        ((-2.11, -2.11), (0.03, 0.21), (0.49, 0.53), (90, 90, 90), FINE),
        ((-2.05, -2.05), (0.00, 0.05), (0.85, 0.93), STEEL, DETAIL),
        ((2.08, 1.95), (0.42, 0.76), (0.62, 0.76), WHITE_LAMP, FITTING),
        ((2.10, 2.02), (0.00, 0.38), (0.57, 0.71), RUBBER, FITTING),
        ((2.10, 2.10), (0.00, 0.60), (0.22, 0.40), RUBBER, FITTING),
        ((2.11, 2.11), (0.00, 0.26), (0.38, 0.49), PLATE, DETAIL),
    ]
    faces = []
    for (x0, x1), (y0, y1), (z0, z1), colour, layer in patches:
        corners = np.array([(x0, y0, z0), (x0, y1, z0), (x1, y1 - 0.02 * bool(y0), z1), (x1, y0, z1)])
        faces.append(Face(corners, np.array([np.sign(x0), 0, 0]), colour, 0.05, layer))
    for way in (-1, 1):
        normal = np.array([way, 0, 0])
        mirror = np.array([(0.8, 0.86, 0.97), (0.8, 1.04, 0.98), (0.8, 1.03, 1.09), (0.8, 0.86, 1.08)])
        faces.append(Face(mirror, normal, TRIM, 0.1, BODY))
        for axle in (-1.28, 1.32):
            tread = np.array([(0, 0.64, 0), (0, 0.87, 0), (0, 0.87, 0.4), (0, 0.64, 0.4)])
            faces.append(Face(tread + [axle + 0.15 * way, 0, 0], normal, RUBBER, 0, BODY - 1))
    return faces


def _side() -> list[Face]:
    outward = np.array([0, 1, 0])

    def disc(x: float, z: float, radius: float, colour: Colour, layer: int, floor: float = 0) -> Face:
        turn = np.linspace(0, 2 * np.pi, 20, endpoint=False)
        heights = np.maximum(z + radius * np.sin(turn), floor)
        corners = np.column_stack([x + radius * np.cos(turn), np.full(20, 0.88), heights])
        return Face(corners, outward, colour, 0, layer)

    def strip(x0: float, x1: float, z0: float, z1: float) -> Face:
        corners = np.array([(x0, 0.87, z0), (x1, 0.87, z0), (x1, 0.86, z1), (x0, 0.86, z1)])
        return Face(corners, outward, TRIM, 0.1, FITTING)

    faces = [strip(-0.365, -0.355, 0.3, 0.93), strip(0.84, 0.85, 0.3, 0.9)]
    faces += [strip(x, x + 0.17, 0.8, 0.83) for x in (-1.2, -0.24)]
    for axle in (-1.28, 1.32):
        faces += [disc(axle, 0.32, 0.38, (8, 8, 8), FITTING, 0.2), disc(axle, 0.32, 0.32, RUBBER, DETAIL)]
        faces.append(disc(axle, 0.32, 0.21, STEEL, FINE))
        for turn in np.arange(5) * 2 * np.pi / 5:
            faces.append(disc(axle + 0.13 * np.cos(turn), 0.32 + 0.13 * np.sin(turn), 0.05, TRIM, FINE + 1))
    return faces
