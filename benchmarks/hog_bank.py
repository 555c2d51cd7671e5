"""Ways to keep a large bank fast: low rank, int8 and vector quantisation, on KITTI cars.

python benchmarks/hog_bank.py ../shared/data/kitti --cache CACHE --step 3

It also writes bank-1000.model and bank-10000.model into the cache, for hog_speed.py.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from hog_common import RUNTIME, cached, parser_with_cache, rng, row, second_stage
from hog_kitti import Study
from numba import njit
from scipy.cluster.vq import kmeans2, vq
from scipy.special import expit

from exnet_ros.evaluate import evaluate
from exnet_ros.features.hog import CHANNELS
from exnet_ros.learn import exemplars
from exnet_ros.learn.hinge import activities, fit_hinge
from exnet_ros.learn.hog_fitting import Mined
from exnet_ros.model.contents import Bank, ClassModel
from exnet_ros.model.file import save_model
from exnet_ros.model.network import Verdict
from exnet_ros.model.pipeline import Pipeline
from exnet_ros.model.votes import SHARPNESS, ballots
from exnet_ros.runtime import Graph

Product = Callable[[np.ndarray], np.ndarray]  # M×D whitened queries to M×E similarities
STEPS, SAMPLES, WORDS = 150, 24_000, 256


def large_bank(mined: Mined, count: int, projection: np.ndarray | None) -> ClassModel:
    """The `count` best-fitting windows, several of an object if need be, with none silenced."""
    windows, background = mined.windows["car"], mined.model.window_background
    is_best = np.isin(np.arange(len(windows)), exemplars.best_windows(windows))
    chosen = windows[rng().permutation(np.argsort(-(windows.overlaps + is_best))[:10_000])[:count]]
    members = exemplars.as_exemplars(chosen, mined.shots, projection, 0)
    keys, groups = (
        exemplars.whiten(members.vectors, background, projection),
        exemplars.group_numbers(mined.shots),
    )
    some = exemplars.usable(windows[rng().permutation(len(windows))[:SAMPLES]])
    samples = exemplars.as_samples(some, mined.shots, background, projection)
    fit = fit_hinge(keys, groups[chosen.shots], samples, rng(), STEPS, sparsity=0)
    banks = (Bank(members, projection, fit.a, fit.b),)
    return replace(mined.model.classes[0], banks=banks, c=fit.c, first_weight=fit.first_weight)


def products(keys: np.ndarray) -> Iterator[tuple[str, Product]]:
    yield "exact", lambda queries: queries @ keys.T

    axes = np.linalg.eigh(keys.T @ keys)[1][:, -256:].copy()
    short = keys @ axes
    yield "rank 256, by SVD", lambda queries: queries @ axes @ short.T

    graph, steps = Graph(), np.abs(keys).max(1) / 63  # 7 bits, so that AVX2's sums cannot overflow
    weights = np.round(keys.T / steps).astype(np.int8)
    rounded = graph.op(
        "DynamicQuantizeMatMul", graph.input("q", ["m", len(weights)]), weights, steps, domain="com.microsoft"
    )
    session = RUNTIME.session(graph.serialise(rounded))
    yield "int8", lambda queries: session.run(None, {"q": queries})[0]

    # Sadeghi and Forsyth: each cell of an exemplar is one of 256 words.
    cells = keys.reshape(len(keys), CHANNELS, -1).transpose(2, 0, 1).reshape(-1, CHANNELS)
    words = kmeans2(cells[rng().integers(len(cells), size=30_000)], WORDS, minit="points", seed=rng())[0]
    codes = vq(cells, words)[0].astype(np.uint8).reshape(-1, len(keys))
    yield (
        "vector quantisation",
        lambda queries: (
            look_up(words @ queries.reshape(len(queries), CHANNELS, -1).transpose(2, 1, 0).copy(), codes).T
        ),
    )


@njit(fastmath=True)
def look_up(tables: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """cells×words×M products and cells×E codes to E×M sums."""
    sums = np.zeros((codes.shape[1], tables.shape[2]), np.float32)
    for cell in range(len(codes)):
        for exemplar in range(codes.shape[1]):
            for query in range(tables.shape[2]):
                sums[exemplar, query] += tables[cell, codes[cell, exemplar], query]
    return sums


def main() -> None:
    parser = parser_with_cache(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--step", type=int, default=1, help="score on every so many val frames")
    args = parser.parse_args()
    study = Study(args.data, args.cache, "car")
    model, passed = study.mined.model, study.passed[:: args.step]
    val, pipeline = replace(study.val, frames=study.val.frames[:: args.step]), Pipeline(model, RUNTIME)
    background = model.window_background
    queries = [exemplars.whiten(frame.candidates[0].descriptors, background, None) for frame in passed]

    row("Exemplars", "Scoring", f"AP40 on {len(passed)} frames", "ms for the similarities")
    for count in (1000, 10_000):
        whole, learned = (
            cached(
                args.cache,
                f"bank-{count}-{name}",
                lambda n=count, p=projection: large_bank(study.mined, n, p),
            )
            for name, projection in (("whole", None), ("learned", study.projection))
        )
        bank = whole.banks[0]
        votes = ballots(bank.exemplars).astype(np.float32)
        for name, product in products(exemplars.whiten(bank.exemplars.vectors, background, None)):
            found, seconds = [], []
            for frame, whitened in zip(passed, queries, strict=True):
                started, similarities = time.process_time(), product(whitened)
                seconds.append(time.process_time() - started)
                own, terms = frame.candidates[0], activities(similarities, bank.a, bank.b, np.True_)
                scores = terms.sum(1) + whole.c + whole.first_weight * own.first
                tallies = terms * np.exp(SHARPNESS * (similarities - 1)) @ votes
                verdict = Verdict(scores, expit(scores), tallies, terms, similarities)
                found.append(pipeline.decide([(own, verdict)], 0, frame.size)[0])
            row(count, name, evaluate(val, found, classes=["car"])["car"].ap, 1000 * np.median(seconds))
        save_model(low_rank := replace(model, classes=(learned,)), args.cache / f"bank-{count}.model")
        score = evaluate(val, second_stage(low_rank, passed), classes=["car"])["car"]
        row(count, "rank 64, learned", score.ap, "see hog_speed.py")


if __name__ == "__main__":
    main()
