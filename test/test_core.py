"""The ONNX graphs against the papers' equations in plain NumPy."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power

from exnet_ros.features.learned import LearnedFeatures
from exnet_ros.learn.background import Moments
from exnet_ros.learn.components import fit_components
from exnet_ros.learn.hinge import Samples, fit_hinge, masked_sums
from exnet_ros.model.cascade import Cascade
from exnet_ros.model.contents import Background, Bank, ClassModel, Components, Exemplars
from exnet_ros.model.network import ExemplarNetwork
from exnet_ros.model.votes import SHARPNESS, count_votes
from exnet_ros.runtime import Runtime

D, E, M = 12, 20, 30


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def background(rng):
    mixing = rng.normal(size=(D, D)) + 3 * np.eye(D)
    return Background(rng.normal(size=D), mixing @ mixing.T, shrinkage=0.0)


def whitened(vectors, background):
    white = (vectors - background.mean) @ fractional_matrix_power(background.covariance, -0.5)
    return white / np.linalg.norm(white, axis=1, keepdims=True)


def make_exemplars(vectors, alphas=None, rng=None):
    count, rng = len(vectors), rng or np.random.default_rng(0)
    return Exemplars(
        ids=np.arange(count),
        vectors=vectors,
        sets=np.full(count, "set"),
        frames=np.full(count, "frame.png"),
        boxes=np.zeros((count, 4)),
        mirrored=np.zeros(count, bool),
        alphas=np.full(count, np.nan) if alphas is None else np.array(alphas),
        sizes=rng.uniform(1, 4, (count, 3)),
        offsets=rng.normal(0, 0.1, (count, 4)),
        model_labelled=np.zeros(count, bool),
        thumbnails=np.zeros(count, bytes),
    )


def judge(banks, background, queries, first=None, **terms):
    model = ClassModel("thing", Components(np.zeros((1, D)), np.ones(1), 0), tuple(banks), **terms)
    first = np.zeros(len(queries)) if first is None else first
    return ExemplarNetwork(model, background, Runtime()).judge(queries.astype("f"), first.astype("f"))


def test_the_network_is_equation_9_and_the_votes_are_weighted_means(rng, background):
    exemplars = make_exemplars(rng.normal(size=(E, D)))
    a, b, queries, first = (
        rng.uniform(1, 2, E),
        rng.uniform(-0.3, 0, E),
        rng.normal(size=(M, D)),
        rng.random(M),
    )
    terms = {"c": -1.5, "first_weight": 0.3, "slope": 2.0, "intercept": -1.0}
    verdict = judge([Bank(exemplars, None, a, b)], background, queries, first, **terms)

    products = whitened(queries, background) @ whitened(exemplars.vectors, background).T
    activities = np.maximum(a * products + b, 0)
    scores = -1.5 + activities.sum(1) + 0.3 * first
    assert np.allclose(verdict.scores, scores, atol=1e-4)
    assert np.allclose(verdict.probabilities, 1 / (1 + np.exp(1 - 2 * scores)), atol=1e-5)
    weights = activities * np.exp(SHARPNESS * products)
    weights /= weights.sum(1, keepdims=True)
    votes = count_votes(verdict.tallies)
    assert np.allclose(votes.offsets, weights @ exemplars.offsets, atol=1e-4)
    assert np.allclose(np.log(votes.sizes), weights @ np.log(exemplars.sizes), atol=1e-3)
    assert np.isnan(votes.alphas).all()


def test_a_projected_bank_is_whitened_in_its_own_space(rng, background):
    projection, raw, queries = rng.normal(size=(D, 5)), rng.normal(size=(E, D)), rng.normal(size=(M, D))
    verdict = judge(
        [Bank(make_exemplars(raw @ projection), projection, np.ones(E), np.zeros(E))], background, queries
    )
    space = Background(background.mean @ projection, projection.T @ background.covariance @ projection, 0)
    expected = whitened(queries @ projection, space) @ whitened(raw @ projection, space).T
    assert np.allclose(verdict.similarities, expected, atol=1e-4)


def test_lda_is_the_case_in_which_every_exemplar_always_fires(rng, background):
    vectors, queries = rng.normal(size=(E, D)), rng.normal(size=(M, D))
    bank = Bank(make_exemplars(vectors), None, np.full(E, 1 / E), np.full(E, 1 / E))
    lda = whitened(queries, background) @ whitened(vectors, background).mean(0)
    assert np.allclose(judge([bank], background, queries, c=-1.0).scores, lda, atol=1e-5)


def test_elda_is_the_case_in_which_only_the_nearest_exemplar_fires(rng, background):
    vectors = background.mean + np.linalg.cholesky(background.covariance).T  # at right angles once whitened
    queries = np.repeat(vectors, 3, axis=0) + rng.normal(0, 0.2, (3 * D, D))
    bank = Bank(make_exemplars(vectors), None, np.ones(D), np.full(D, -0.6))
    elda = (whitened(queries, background) @ whitened(vectors, background).T).max(1)
    assert np.allclose(judge([bank], background, queries, c=0.6).scores, elda, atol=1e-5)


def test_a_bank_against_is_subtracted_and_casts_no_vote(rng, background):
    vector = rng.normal(size=(1, D))
    bank = Bank(make_exemplars(vector, [0.5]), None, np.ones(1), np.zeros(1))
    against = Bank(make_exemplars(vector, [-2.0]), None, np.full(1, 3.0), np.zeros(1), against=True)
    verdict = judge([bank, against], background, vector, c=0.0)
    assert verdict.scores == pytest.approx([-2], abs=1e-4)
    assert count_votes(verdict.tallies).alphas == pytest.approx([0.5], abs=1e-4)


@pytest.mark.parametrize("facing", [0.3, 1.6, 3.1, -3.1, -0.9])
def test_front_and_back_stay_two_modes(rng, background, facing):
    vectors = np.repeat(rng.normal(size=(1, D)), 5, axis=0)
    alphas = facing + np.array([-0.1, 0, 0.1, np.pi - 0.2, np.pi - 0.2])
    verdict = judge(
        [Bank(make_exemplars(vectors, alphas), None, np.ones(5), np.zeros(5))], background, vectors[:1]
    )
    votes = count_votes(verdict.tallies)
    assert np.cos(votes.alphas - facing) > np.cos(0.02)
    assert votes.flip_shares == pytest.approx([0.4], abs=0.05)


def test_the_cascade_passes_the_top_w_of_the_lda_filters(rng, background):
    components = Components(rng.normal(size=(3, D)), np.array([1.0, 0.5, 2.0]), floor=-np.inf)
    cells = rng.normal(size=(200, D)).astype("f")

    class Row(SimpleNamespace):
        def __len__(self):
            return len(cells)

    scan = Row(cells=cells, windows=lambda places: places[:, None] * [10.0, 0, 10, 0] + [0, 0, 5, 5])
    filters = np.linalg.solve(background.covariance, (components.means - background.mean).T).T
    deviations = np.sqrt(np.einsum("kf,fg,kg->k", filters, background.covariance, filters))
    scores = ((cells - background.mean) @ filters.T / deviations * components.gains).max(1)
    floored = replace(components, floor=np.sort(scores)[-4:-2].mean())
    passed = Cascade(LearnedFeatures(b"", b""), background, [components, floored], Runtime()).top(
        scan, [0, 1], 7
    )
    assert passed[0].places.tolist() == np.argsort(-scores)[:7].tolist()
    assert np.allclose(passed[0].scores, np.sort(scores)[::-1][:7], atol=1e-4)
    assert len(passed[1].places) == 3


def test_background_statistics_whiten_their_data_and_survive_a_singular_covariance(rng):
    vectors, moments = rng.normal(size=(500, D)) @ rng.normal(size=(D, D)) + 5, Moments()
    for part in np.array_split(vectors, 3):
        moments.add(part)
    background = moments.background(0.0)
    white = (vectors - background.mean) @ background.whitener()
    assert np.allclose(np.cov(white.T, bias=True), np.eye(D), atol=1e-2)
    assert np.isfinite(Background(np.zeros(D), np.zeros((D, D)), 0.1).whitener()).all()


def test_components_find_the_clusters_and_drop_duplicates(rng):
    background = Background(np.zeros(D), np.eye(D), 0)
    positives = np.repeat(10 * np.eye(D)[:2], 200, axis=0) + rng.normal(0, 0.3, (400, D))
    components = fit_components(positives, background, 6, 0.1, rng)
    assert sorted(components.means.argmax(1)) == [0, 1]


def test_the_hinge_fit_solves_what_no_line_can_and_l1_silences_exemplars(rng):
    angles = rng.uniform(-np.pi, np.pi, 3000)
    angles = angles[np.abs(np.abs(np.cos(angles)) - 0.8) > 0.08]
    queries = np.column_stack([np.cos(angles), np.sin(angles)]).astype("f")
    targets = (np.abs(queries[:, 0]) > 0.8).astype("f")  # two opposite arcs
    zeros = np.zeros_like(targets)
    samples = Samples(queries, np.arange(len(targets)), targets, zeros, zeros)
    rows = np.r_[np.flatnonzero(targets)[:60], np.flatnonzero(np.abs(queries[:, 0]) < 0.2)[:20]]
    fit = fit_hinge(queries[rows], rows, samples, rng, steps=800, sparsity=1e-4, reach=0.3)
    assert np.mean((masked_sums(queries[rows], rows, samples, fit) + fit.c > 0) == targets) > 0.99
    strict = fit_hinge(queries[rows], rows, samples, rng, steps=800, sparsity=3e-3, reach=0.3)
    assert 0 < np.count_nonzero(strict.a) < 0.75 * np.count_nonzero(fit.a)
