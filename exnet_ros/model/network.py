"""The score of one class as an ONNX graph: its Exemplar Network (Tsuchiya eq. 9), votes and parts."""

from typing import NamedTuple

import numpy as np

from exnet_ros.model.contents import Background, Bank, ClassModel, unit, whitening
from exnet_ros.model.parts import add_parts
from exnet_ros.model.votes import TALLY_LENGTH, ballots, sharpness
from exnet_ros.runtime import Graph, Runtime


class Verdict(NamedTuple):
    """The network's answer for M windows."""

    scores: np.ndarray  # M, before calibration
    probabilities: np.ndarray  # M
    tallies: np.ndarray  # M rows for `count_votes`
    terms: np.ndarray  # M×E activities through all banks, negative for those against
    similarities: np.ndarray  # M×E cosines in whitened space
    part_terms: np.ndarray = np.empty((0, 0))  # M×P
    part_responses: np.ndarray = np.empty((0, 0, 0, 0))  # M×P×y×x


class ExemplarNetwork:
    def __init__(self, model: ClassModel, background: Background, runtime: Runtime) -> None:
        graph = Graph()
        first = graph.input("first", ["count"])
        summands = [graph.op("Mul", first, model.first_weight), model.c]
        if model.banks:
            descriptors = graph.input("descriptors", ["count", len(background.mean)])
            by_bank = (_add_bank(graph, descriptors, bank, model, background) for bank in model.banks)
            terms, similarities, tallies = zip(*by_bank, strict=True)
            outputs = [graph.op("Concat", *terms, axis=1), graph.op("Concat", *similarities, axis=1)]
            summands.append(graph.op("ReduceSum", outputs[0], [1], keepdims=0))
        else:
            outputs = [graph.op("Slice", graph.op("Unsqueeze", first, [1]), [0], [0], [1]) for _ in range(2)]
        if model.has_voters:
            outputs.insert(0, graph.op("Sum", *filter(None, tallies)))
        else:  # each window gets one blank ballot, which leaves its box alone
            zeros = graph.op("Mul", graph.op("Unsqueeze", first, [1]), 0.0)
            outputs.insert(0, graph.op("Add", zeros, np.eye(1, TALLY_LENGTH)))
        if model.parts:
            outputs += add_parts(graph, model.parts)
            part_sum = graph.op("ReduceSum", outputs[3], [1], keepdims=0)
            summands.append(graph.op("Mul", part_sum, graph.input("part_share", [])))
        scores = graph.op("Sum", *summands)
        logits = graph.op("Add", graph.op("Mul", scores, model.slope), model.intercept)
        self._session = runtime.session(graph.serialise(scores, graph.op("Sigmoid", logits), *outputs))
        self._model = model

    def judge(self, descriptors: np.ndarray, first: np.ndarray, detail: np.ndarray | None = None) -> Verdict:
        """Score M×D descriptors, given their M first-stage scores. Without `detail`, parts add nothing."""
        inputs = {"first": first}
        if self._model.banks:
            inputs["descriptors"] = descriptors
        if parts := self._model.parts:
            inputs["part_share"] = np.array(detail is not None, np.float32)
            blank = (1, parts.filters.shape[1], *parts.span)
            inputs["detail"] = np.zeros(blank, np.float32) if detail is None else detail
        return Verdict(*self._session.run(None, inputs))


def _add_bank(
    graph: Graph, descriptors: str, bank: Bank, model: ClassModel, background: Background
) -> tuple[str, str, str]:
    """A bank's terms, similarities and tally. A bank that speaks against the class casts no vote."""
    mean, whitener = whitening(background, bank.projection)
    transform = whitener if bank.projection is None else bank.projection @ whitener
    query = graph.op("LpNormalization", graph.op("Gemm", descriptors, transform, -mean @ whitener))
    similarities = graph.op("MatMul", query, unit((bank.exemplars.vectors - mean) @ whitener).T)
    terms = graph.op("Add", graph.op("Mul", similarities, bank.a), bank.b)
    if bank.scorer == "elda":
        terms = graph.op("Mul", terms, graph.op("Hardmax", similarities))
    activities = graph.op("Relu", terms)
    terms = activities if bank.scorer == "en" else terms
    if bank.against:
        return graph.op("Neg", terms), similarities, ""
    closeness = graph.op("Exp", graph.op("Mul", graph.op("Sub", similarities, 1.0), sharpness(model)))
    weights = graph.op("Mul", activities, closeness)
    return terms, similarities, graph.op("MatMul", weights, ballots(bank.exemplars, model.binned_vote))
