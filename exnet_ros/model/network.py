"""The Exemplar Network of one class as an ONNX graph (Tsuchiya eq. 9), with its votes."""

from typing import NamedTuple

import numpy as np

from exnet_ros.model.contents import Background, Bank, ClassModel, unit, whitening
from exnet_ros.model.votes import SHARPNESS, ballots
from exnet_ros.runtime import Graph, Runtime


class Verdict(NamedTuple):
    """The network's answer for M windows."""

    scores: np.ndarray  # M, before calibration
    probabilities: np.ndarray  # M
    tallies: np.ndarray  # M rows for `count_votes`
    terms: np.ndarray  # M×E activities through all banks, negative for those against
    similarities: np.ndarray  # M×E cosines in whitened space


class ExemplarNetwork:
    def __init__(self, model: ClassModel, background: Background, runtime: Runtime) -> None:
        graph = Graph()
        descriptors = graph.input("descriptors", ["count", len(background.mean)])
        outputs = zip(*(_add_bank(graph, descriptors, bank, background) for bank in model.banks), strict=True)
        terms, similarities, tallies = outputs
        all_terms = graph.op("Concat", *terms, axis=1)
        first = graph.op("Mul", graph.input("first", ["count"]), model.first_weight)
        scores = graph.op("Sum", graph.op("ReduceSum", all_terms, [1], keepdims=0), first, model.c)
        logits = graph.op("Add", graph.op("Mul", scores, model.slope), model.intercept)
        self._session = runtime.session(
            graph.serialise(
                scores,
                graph.op("Sigmoid", logits),
                graph.op("Sum", *filter(None, tallies)),
                all_terms,
                graph.op("Concat", *similarities, axis=1),
            )
        )

    def judge(self, descriptors: np.ndarray, first: np.ndarray) -> Verdict:
        """Score M×D descriptors, given their M first-stage scores."""
        return Verdict(*self._session.run(None, {"descriptors": descriptors, "first": first}))


def _add_bank(graph: Graph, descriptors: str, bank: Bank, background: Background) -> tuple[str, str, str]:
    """A bank's terms, similarities and tally. A bank that speaks against the class casts no vote."""
    mean, whitener = whitening(background, bank.projection)
    transform = whitener if bank.projection is None else bank.projection @ whitener
    query = graph.op("LpNormalization", graph.op("Gemm", descriptors, transform, -mean @ whitener))
    similarities = graph.op("MatMul", query, unit((bank.exemplars.vectors - mean) @ whitener).T)
    activities = graph.op("Relu", graph.op("Add", graph.op("Mul", similarities, bank.a), bank.b))
    if bank.against:
        return graph.op("Neg", activities), similarities, ""
    closeness = graph.op("Exp", graph.op("Mul", graph.op("Sub", similarities, 1.0), SHARPNESS))
    weights = graph.op("Mul", activities, closeness)
    return activities, similarities, graph.op("MatMul", weights, ballots(bank.exemplars))
