"""An explanation's sum, arranged for people and for JSON."""

import base64
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from exnet_ros.explanation import ExemplarTerm, Explanation

SHOWN = 5  # exemplars, as in Tsuchiya's figure 10
OUTCOMES = {
    "first_stage": "no window passed the first stage",
    "top_w": "outside the top W windows",
    "exemplars": "scored too low",
    "suppressed": "suppressed by a neighbour",
    "detected": "detected",
}


def share_of(term: float, explanation: Explanation) -> float:
    """A term over the sum of all terms in favour. The constant is no evidence, and is left out."""
    terms = [explanation.first_stage, *(each.term for each in explanation.exemplars)]
    terms += [each.term for each in explanation.parts]
    return term / max(sum(each for each in terms if each > 0), 1e-9)


def sum_rows(explanation: Explanation) -> list[tuple[str, float]]:
    """Named terms that add up to the score."""
    shown, others = explanation.exemplars[:SHOWN], explanation.exemplars[SHOWN:]
    rows = [("constant", explanation.constant), ("first stage", explanation.first_stage)]
    rows += [(f"exemplar {exemplar.id}", exemplar.term) for exemplar in shown]
    if others:
        rows.append((f"{len(others)} more", sum(exemplar.term for exemplar in others)))
    if explanation.parts:
        rows.append(("parts", sum(part.term for part in explanation.parts)))
    return rows


def as_json(explanation: Explanation) -> dict[str, Any]:
    """Every field as plain values, with each exemplar's share. NaN becomes null, a thumbnail base64."""

    def listed(exemplars: tuple[ExemplarTerm, ...]) -> list[dict[str, Any]]:
        whole = share_of(1.0, explanation)
        return [asdict(exemplar) | {"share": exemplar.term * whole} for exemplar in exemplars]

    lists = {"exemplars": listed(explanation.exemplars), "nearest": listed(explanation.nearest)}
    return _plain(asdict(explanation) | lists)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode() or None
    return None if isinstance(value, float) and not math.isfinite(value) else value
