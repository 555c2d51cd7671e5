"""Describe windows by an unchanged ImageNet network that looks at each one's own pixels.

The learned map knows road users and little else: it finds a horse, but cannot tell it from a dog.
A taught class's windows are therefore described by this instead, at about a millisecond each.
"""

import cv2
import numpy as np
from onnxruntime import InferenceSession

from exnet_ros.boxes import centres, extents
from exnet_ros.features.geometry import PIXEL_ZERO

CROP_SIDE = 160
CONTEXT = 1.15


def crops(bgr: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """M×4 boxes with a margin, each stretched to a square: M×side×side×3."""
    steps = extents(boxes) * CONTEXT / CROP_SIDE
    corners = centres(boxes) - steps * (CROP_SIDE - 1) / 2 - 0.5
    cut = np.empty((len(boxes), CROP_SIDE, CROP_SIDE, 3), np.uint8)
    for crop, step, corner in zip(cut, steps, corners, strict=True):
        # OpenCV warps no picture over 32,767 pixels a side, so it gets only the part that matters.
        left, top = start = corner.clip(0, np.array(bgr.shape[1::-1]) - 1).astype(int)
        right, bottom = np.maximum(corner + step * CROP_SIDE + 2, start + 1).astype(int)
        to_frame = np.column_stack([np.diag(step), corner - start])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        part = bgr[top:bottom, left:right]
        cv2.warpAffine(part, to_frame, crop.shape[:2], crop, flags, borderValue=(PIXEL_ZERO,) * 3)
    return cut


def look_closely(session: InferenceSession, bgr: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The descriptors of M×4 boxes, M×d."""
    bgra = cv2.cvtColor(crops(bgr, boxes).reshape(-1, CROP_SIDE, 3), cv2.COLOR_BGR2BGRA)
    return session.run(None, {"bgra": bgra.reshape(-1, CROP_SIDE, CROP_SIDE, 4)})[0]
