"""Make a picture look as if another camera took it."""

import cv2
import numpy as np

_LUMA = np.array([[0.114, 0.587, 0.299]] * 3)
# Drawing fresh noise for every picture would take longer than all the rest.
_NOISE = np.random.default_rng(0).standard_normal(1_000_003, np.float32)


def vary_camera(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change the focus, colour, exposure and noise of a BGR picture."""
    if rng.random() < 0.25:
        bgr = cv2.GaussianBlur(bgr, (0, 0), rng.uniform(0.4, 1.5), sigmaY=rng.uniform(0.4, 1.3))
    saturation = 0.0 if rng.random() < 0.1 else rng.uniform(0.5, 1.5)
    mixing = saturation * np.eye(3) + (1 - saturation) * _LUMA
    if rng.random() < 0.15:
        mixing = mixing[rng.permutation(3)]
    bgr = cv2.transform(bgr, mixing * rng.uniform(0.92, 1.08, (3, 1)))

    # A frame that is dark already is not dimmed until nothing is left to learn from.
    gain = rng.uniform(0.22, 0.6) if rng.random() < 0.18 and bgr.mean() > 60 else rng.uniform(0.75, 1.3)
    haze = rng.uniform(0, 0.3) if rng.random() < 0.15 else 0.0
    curve = haze + (1 - haze) * gain * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.4, 0.4))
    bgr = cv2.LUT(bgr, np.clip(curve * 255 + 0.5, 0, 255).astype(np.uint8))

    if rng.random() < 0.2:
        noise = np.resize(_NOISE[rng.integers(len(_NOISE) // 2) :], bgr.shape)
        bgr = np.clip(bgr + noise * np.float32(rng.uniform(2, 12) * min(gain, 1)), 0, 255).astype(np.uint8)
    return bgr
