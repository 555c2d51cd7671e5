"""A small labelled set that the tests draw: striped boards and rings on cluttered ground."""

import cv2
import numpy as np


def draw_set(root, count, seed=0, names=("board", "ring")):
    """YOLO layout, one object of each class a frame."""
    rng = np.random.default_rng(seed)
    root.mkdir(parents=True)
    (root / "classes.txt").write_text("\n".join(names))
    for number in range(count):
        bgr = cv2.resize(
            rng.integers(60, 190, (12, 20, 3), np.uint8), (320, 192), interpolation=cv2.INTER_CUBIC
        )
        lines = []
        for index, name in enumerate(names):
            side = int(rng.integers(56, 88))
            left, top = int(rng.integers(4, 156 - side)) + 160 * index, int(rng.integers(4, 188 - side))
            patch = bgr[top : top + side, left : left + side]
            if name == "board":
                patch[:] = 255 * (np.arange(side) * 7 // side % 2)[:, None, None]
            else:
                cv2.circle(patch, (side // 2, side // 2), side // 2, (20, 20, 220), -1)
                cv2.circle(patch, (side // 2, side // 2), side // 3, (250, 250, 250), -1)
            box = np.array([left + side / 2, top + side / 2, side, side]) / [320, 192, 320, 192]
            lines.append(" ".join(map(str, [index, *box])))
        cv2.imwrite(str(root / f"{number}.png"), bgr)
        (root / f"{number}.txt").write_text("\n".join(lines))
    return root
