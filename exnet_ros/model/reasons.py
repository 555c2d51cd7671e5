"""Take a score apart into its terms."""

from collections.abc import Sequence

import numpy as np

from exnet_ros.boxes import iou
from exnet_ros.errors import SettingError
from exnet_ros.explanation import ExemplarTerm, Explanation, Outcome, PartTerm
from exnet_ros.model.contents import ClassModel
from exnet_ros.model.network import Verdict
from exnet_ros.model.parts import part_boxes
from exnet_ros.model.pipeline import Candidates, Pipeline
from exnet_ros.model.trace import Trace
from exnet_ros.model.votes import HEADING_BINS, ballot_alphas, count_votes, sharpness
from exnet_ros.settings import Settings

NEAREST = 5
COVERS = 0.5  # IoU from which a window stands for the box that was asked about


def explain_detections(pipeline: Pipeline, trace: Trace) -> list[Explanation]:
    joined = [(own, verdict, row) for own, verdict in trace.judged for row in range(len(own.first))]
    chosen, origin = [joined[row] for row in trace.rows], np.tile(trace.region[:2], 2)
    return [
        _explain(pipeline, own, verdict, row, "detected", origin, box)
        for (own, verdict, row), box in zip(chosen, trace.found.boxes, strict=True)
    ]


def checked_box(box: Sequence[float], region: np.ndarray) -> np.ndarray:
    """A user's box as an array, if it is well formed and overlaps `region`."""
    sides = np.array(box, float)
    if sides.shape != (4,) or not np.isfinite(sides).all() or (sides[2:] <= sides[:2]).any():
        raise SettingError(f"a box is left, top, right, bottom with left < right and top < bottom, not {box}")
    if iou(sides[None], region[None]) == 0:
        raise SettingError(f"the box {box} lies outside the searched part of the frame, {region.tolist()}")
    return sides


def explain_box(
    pipeline: Pipeline, trace: Trace, settings: Settings, box: Sequence[float]
) -> list[Explanation]:
    asked, origin = checked_box(box, trace.region)[None], np.tile(trace.region[:2], 2)
    covering = iou(asked, trace.found.boxes)[0] >= COVERS
    detected = explain_detections(
        pipeline, trace._replace(rows=trace.rows[covering], found=trace.found[covering])
    )
    explanations = {explanation.label: explanation for explanation in reversed(detected)}
    for own, verdict in trace.judged:
        near = np.flatnonzero(iou(asked - origin, own.boxes)[0] >= COVERS)
        if len(near):
            row = near[verdict.scores[near].argmax()]
            accepted = verdict.probabilities[row] >= settings.min_score and verdict.tallies[row, 0] > 0
            outcome: Outcome = "suppressed" if accepted else "exemplars"
            explanation = _explain(pipeline, own, verdict, row, outcome, origin)
            explanations.setdefault(explanation.label, explanation)

    # For the other classes no window got as far, so the exemplars are shown the box itself.
    place = trace.scan.locate(asked - origin)
    first = pipeline.cascade.scores(trace.scan)[:, place]
    descriptors, _ = trace.scan.describe(place, asked - origin)
    fits = iou(asked - origin, trace.scan.windows(place))[0, 0] >= COVERS
    for index in pipeline.class_indices(settings.classes):
        own = pipeline.candidates(trace.scan, index, first[index], descriptors, asked - origin)
        model = pipeline.model.classes[index]
        outcome = "top_w" if fits and first[index, 0] > model.components.floor else "first_stage"
        explanations.setdefault(
            model.name, _explain(pipeline, own, pipeline.judge(own), 0, outcome, origin, asked[0])
        )
    return sorted(explanations.values(), key=lambda e: (e.outcome != "detected", -e.probability))


def _explain(
    pipeline: Pipeline,
    own: Candidates,
    verdict: Verdict,
    row: int,
    outcome: Outcome,
    origin: np.ndarray,
    box: np.ndarray | None = None,
) -> Explanation:
    """`origin` takes the candidates' boxes to the frame. `box` is the one to report, if not the window."""
    window = own.boxes[row] + origin
    model = pipeline.model.classes[own.class_index]
    terms, similarities = verdict.terms[row], verdict.similarities[row]
    votes = terms.clip(0) * np.exp(sharpness(model) * (similarities - 1.0))
    votes = votes / max(votes.sum(), 1e-30)

    def listed(columns: np.ndarray) -> tuple[ExemplarTerm, ...]:
        return tuple(
            _term(model, i, float(terms[i]), float(similarities[i]), float(votes[i])) for i in columns
        )

    alphas = np.concatenate([[], *(ballot_alphas(bank.exemplars, model.binned_vote) for bank in model.banks)])
    headed = np.isfinite(alphas)
    bins = np.round(alphas[headed] / (2 * np.pi) * HEADING_BINS).astype(int) % HEADING_BINS
    return Explanation(
        label=model.name,
        outcome=outcome,
        box=tuple((window if box is None else box).tolist()),
        probability=float(verdict.probabilities[row]),
        score=float(verdict.scores[row]),
        slope=model.slope,
        intercept=model.intercept,
        constant=model.c,
        first_stage=model.first_weight * float(own.first[row]),
        exemplars=listed(np.argsort(-np.abs(terms))[: np.count_nonzero(terms)]),
        parts=_part_terms(model, verdict, row, window),
        nearest=listed(np.argsort(-similarities)[:NEAREST]),
        alpha=float(count_votes(verdict.tallies[[row]]).alphas[0]),
        heading_vote=np.bincount(bins, votes[headed], HEADING_BINS) / max(votes[headed].sum(), 1e-30),
    )


def _part_terms(model: ClassModel, verdict: Verdict, row: int, window: np.ndarray) -> tuple[PartTerm, ...]:
    if model.parts is None:
        return ()
    terms, boxes = verdict.part_terms[row], part_boxes(model.parts, verdict.part_responses[row], window)
    return tuple(
        PartTerm(int(i), float(terms[i]), tuple(boxes[i].tolist())) for i in np.argsort(-np.abs(terms))
    )


def _term(model: ClassModel, column: int, term: float, similarity: float, vote: float) -> ExemplarTerm:
    for bank in model.banks:
        if column < len(exemplars := bank.exemplars):
            break
        column -= len(exemplars)
    return ExemplarTerm(
        id=int(exemplars.ids[column]),
        term=term,
        similarity=similarity,
        vote=vote,
        set=str(exemplars.sets[column]),
        frame=str(exemplars.frames[column]),
        box=tuple(exemplars.boxes[column].tolist()),
        mirrored=bool(exemplars.mirrored[column]),
        alpha=float(exemplars.alphas[column]),
        model_labelled=bool(exemplars.model_labelled[column]),
        thumbnail=bytes(exemplars.thumbnails[column]),
    )
