"""What the HTML pages share. They are one file each, with no script, and fetch nothing."""

import base64
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from exnet_ros.explanation import Explanation
from exnet_ros.files import atomic_path
from exnet_ros.render.overlay import class_colour, heading_arrow
from exnet_ros.render.pictures import close_up
from exnet_ros.render.terms import SHOWN, share_of, sum_rows

# Eighths of a turn of alpha, from 0.
FACING = ["right", "towards us and right", "towards us", "towards us and left"]
FACING += ["left", "away and left", "away", "away and right"]


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill a template of `templates/`. Every value is escaped, so users' names stay text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("exnet_ros.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(SHOWN=SHOWN, close_up=close_up, share_of=share_of, bars=_bars, rose=_rose)
    environment.filters.update(
        jpeg=_jpeg_uri,
        colour=lambda label: "#{2:02x}{1:02x}{0:02x}".format(*class_colour(label)),
        points=_points,
        arrow=heading_arrow,
        facing=lambda alpha: FACING[round(alpha / (math.pi / 4)) % 8],
        degrees=lambda radians: _minus(f"{round(math.degrees(radians))}°"),
        signed=lambda number: _minus(f"{number:+.2f}"),
        percent=lambda share: _minus(f"{share:.0%}"),
        figure=lambda number: f"{number:.1f}" if math.isfinite(number) else "–",
        pixels=lambda box: " ".join(str(round(side)) for side in box),
    )
    environment.tests["finite"] = math.isfinite
    with atomic_path(path) as partial:
        partial.write_text(environment.get_template(template).render(values), "utf-8", errors="replace")


def _minus(text: str) -> str:
    return text.replace("-", "−")


def _jpeg_uri(bgr: np.ndarray) -> str:
    encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return "data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode()


def _points(points: Iterable[Iterable[float]]) -> str:
    return " ".join(f"{x:.4g},{y:.4g}" for x, y in points)


def _bars(explanation: Explanation) -> list[tuple[str, float, float, float]]:
    """A waterfall: each term's name and value, and its bar's left end and width in percent."""
    names, terms = zip(*sum_rows(explanation), strict=True)
    ends = np.cumsum([0, *terms])
    ends = 100 * (ends - ends.min()) / max(np.ptp(ends), 1e-9)
    starts, stops = np.append(ends[:-1], ends[0]), np.append(ends[1:], ends[-1])
    lefts, widths = np.minimum(starts, stops).round(1), np.abs(stops - starts).round(1)
    return list(zip((*names, "score"), (*terms, explanation.score), lefts, widths, strict=True))


def _rose(shares: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Each heading's share, and a wedge of that area in the unit circle, seen from above."""
    step = 2 * np.pi / len(shares)
    wedges = []
    for index in np.flatnonzero(shares > 0.002):
        angles = (index + np.linspace(-0.46, 0.46, 5)) * step
        rim = np.sqrt(shares[index] / shares.max()) * np.column_stack([np.cos(angles), np.sin(angles)])
        wedges.append((shares[index], np.vstack([[0, 0], rim]).round(3)))
    return wedges
