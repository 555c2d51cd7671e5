"""The overlay, with the exemplars behind the best detections in a band beneath it."""

from collections.abc import Sequence

import cv2
import numpy as np

from exnet_ros.detections import Detections
from exnet_ros.explanation import ExemplarTerm, Explanation
from exnet_ros.render.overlay import (
    INK,
    Colour,
    caption,
    class_colour,
    draw_arrow,
    draw_detections,
    draw_text,
    drawing_scale,
)
from exnet_ros.render.pictures import ExemplarPictures, crop
from exnet_ros.render.terms import share_of

TILE, LINE, GAP = 64, 18, 4  # pixels at a drawing scale of 1; all even, as video encoders need
EXEMPLARS = 3
PALE, TILE_GROUND, AGAINST = (225, 225, 225), (58, 50, 44), (90, 90, 240)


def draw_explained(
    bgr: np.ndarray,
    found: Detections,
    explanations: Sequence[Explanation],
    pictures: ExemplarPictures | None = None,
) -> np.ndarray:
    """`draw_detections`, and beneath it as many detections as fit, each beside its most active exemplars.

    `explanations` go with the rows of `found`. The band's height depends on the frame's size alone.
    """
    scale = round(drawing_scale(bgr))
    tile, line, gap = TILE * scale, LINE * scale, GAP * scale
    group = (1 + EXEMPLARS) * (tile + gap) + 4 * gap
    band = np.full((tile + 2 * line + gap, max(bgr.shape[1], group), 3), INK, np.uint8)
    pictures = pictures or ExemplarPictures()
    for row, explanation in enumerate(explanations[: band.shape[1] // group]):
        left, colour = row * group + gap, class_colour(explanation.label)
        draw_text(band, caption(found, row), (left, line - gap), colour, scale)
        own = crop(bgr, explanation.box, 0.06, tile).bgr
        _paste(band[line : line + tile, left : left + tile], own)
        draw_text(band, "because", (left, 2 * line + tile - gap), PALE, scale)
        for exemplar in explanation.exemplars[:EXEMPLARS]:
            left += tile + gap
            _draw_exemplar(band[line : line + tile, left : left + tile], exemplar, pictures, colour, scale)
            share = f"{share_of(exemplar.term, explanation):.0%}"
            draw_text(
                band, share, (left, 2 * line + tile - gap), PALE if exemplar.term > 0 else AGAINST, scale
            )
    return np.vstack([draw_detections(bgr, found), band[:, : bgr.shape[1]]])


def _draw_exemplar(
    tile: np.ndarray, exemplar: ExemplarTerm, pictures: ExemplarPictures, colour: Colour, scale: int
) -> None:
    picture = pictures.of(exemplar)
    if picture is not None:
        _paste(tile, picture)
        return
    side = len(tile)
    glyph = np.full_like(tile, TILE_GROUND)
    if np.isfinite(exemplar.alpha):
        draw_arrow(glyph, np.array([0.5, 0.38]) * side, 0.32 * side, exemplar.alpha, colour, scale)
    draw_text(glyph, str(exemplar.id), (GAP * scale, side - GAP * scale), PALE, scale)
    tile[:] = glyph


def _paste(tile: np.ndarray, picture: np.ndarray) -> None:
    """Fit the picture into the middle of a square tile."""
    side = len(tile)
    height, width = (max(length * side // max(picture.shape[:2]), 1) for length in picture.shape[:2])
    top, left = (side - height) // 2, (side - width) // 2
    tile[:] = TILE_GROUND
    tile[top : top + height, left : left + width] = cv2.resize(
        picture, (width, height), interpolation=cv2.INTER_AREA
    )
