"""Training on HOG features, the scorers, the two votes, and parts on both kinds of features."""

import argparse
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hog_making import TINY, clutter, draw_car, drawn_set, street, tiny_mined, tiny_statistics
from scipy.signal import correlate

from exnet_ros import Detector, teach
from exnet_ros.boxes import coverage, iou, wrap_angle
from exnet_ros.cli.main import main
from exnet_ros.datasets import read_set
from exnet_ros.errors import DatasetError, SettingError
from exnet_ros.learn import exemplars
from exnet_ros.learn.hog_background import save_background
from exnet_ros.learn.hog_fitting import finish_hog, fit_scorer, hog_parts, mine_hog, rescored
from exnet_ros.learn.hog_training import add_hog_arguments, train_hog
from exnet_ros.learn.mining import mine
from exnet_ros.learn.parts import pool_parts, with_parts
from exnet_ros.learn.parts_discovery import discover_parts
from exnet_ros.learn.projection import _against_whitening, fit_projection
from exnet_ros.learn.shots import Shot
from exnet_ros.model.contents import Background, unit
from exnet_ros.model.file import load_model, save_model
from exnet_ros.model.pipeline import Pipeline
from exnet_ros.model.votes import ballots, count_votes
from exnet_ros.runtime import Runtime


def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    return tiny_mined(tmp_path_factory.mktemp("drawn"))


@pytest.fixture(scope="module")
def variants(mined):
    network = finish_hog(mined, TINY, Runtime(), rng()).classes[0]
    components = fit_scorer(mined, 0, replace(TINY, scorer="none"), rng())
    pooled = hog_parts(mined, 0, 12, Runtime(), rng())
    classes = {
        "components": components,
        "parts": with_parts(components, pooled),
        "en": network,
        "en and parts": with_parts(network, pooled),
        "bins": replace(network, binned_vote=True),
        **{scorer: rescored(network, scorer, mined) for scorer in ("lda", "elda")},
    }
    return {name: replace(mined.model, classes=(own,)) for name, own in classes.items()}


def total(why):
    return why.constant + why.first_stage + sum(each.term for each in (*why.exemplars, *why.parts))


@pytest.mark.parametrize("name", ["components", "parts", "en", "en and parts", "bins", "lda", "elda"])
def test_each_setting_finds_a_new_car_and_explains_its_score(variants, name):
    bgr, box, _ = street(rng())
    detector = Detector(variants[name], roi=(2, 3, 160, 112))
    found, explanations = detector.explain(bgr)
    assert iou(found.boxes[:1], box[None]) > 0.6
    for why in (explanations[0], *detector.explain_box(bgr, [4, 4, 40, 30])):
        assert total(why) == pytest.approx(why.score, abs=1e-3)
    assert bool(explanations[0].parts) == ("parts" in name)
    assert all(coverage(np.array([part.box]), box[None]) > 0.7 for part in explanations[0].parts)
    assert np.isfinite(detector.with_settings(roi=None).detect(np.zeros((1, 1, 3), np.uint8)).scores).all()


def test_mined_windows_carry_the_whole_score_that_lessons_correct(variants, mined):
    detector, shot = Detector(variants["en and parts"]), mined.shots[0]
    windows = mine(Pipeline(detector.model, Runtime()), [shot], ["car"], 64)["car"]
    ((_, verdict),) = detector.trace(shot.picture()).judged
    assert verdict.part_terms.any() and np.array_equal(windows.scores, verdict.scores)


@pytest.mark.parametrize("name", ["components", "parts", "en and parts"])
def test_a_false_alarm_is_unlearned_and_forgotten_again(variants, name, tmp_path):
    bgr, box, _ = street(rng())
    cv2.imwrite(str(image := tmp_path / "street.png"), bgr)
    taught = teach(before := Detector(variants[name]), false_alarms=[(image, box)]).detector
    assert not (iou(taught.detect(bgr).boxes, box[None]) > 0.5).any()
    restored = teach(taught, forget=taught.model.classes[0].banks[-1].exemplars.ids.tolist()).detector
    assert np.allclose(restored.detect(bgr).scores, before.detect(bgr).scores)


def test_a_lesson_leaves_a_class_without_exemplars_able_to_find_new_objects(variants, mined):
    taught = teach(Detector(variants["components"]), mined.shots[0].set, hold_back=0).detector
    bgr, box, _ = street(rng())
    assert not taught.model.classes[0].has_voters
    assert iou(taught.detect(bgr).boxes[:1], box[None]) > 0.6


def test_a_saved_model_gives_the_same_detections(variants, tmp_path):
    save_model(model := variants["en and parts"], tmp_path / "hog.model")
    before, after = (
        Detector(own).detect(street(rng())[0]) for own in (model, load_model(tmp_path / "hog.model"))
    )
    assert (
        len(before)
        and np.array_equal(before.scores, after.scores)
        and np.array_equal(before.boxes, after.boxes)
    )


@pytest.mark.parametrize("scorer", ["lda", "elda"])
def test_the_scorers_follow_equation_8(variants, scorer):
    model = variants[scorer]
    own, verdict = Detector(model).trace(street(rng())[0]).judged[0]
    bank = model.classes[0].banks[0]
    queries, keys = (
        exemplars.whiten(vectors, model.window_background, bank.projection)
        for vectors in (own.descriptors, bank.exemplars.vectors)
    )
    raw = queries @ keys.sum(0) if scorer == "lda" else (queries @ keys.T).max(1)
    np.testing.assert_allclose(verdict.scores, model.classes[0].c + bank.a[0] * raw, atol=1e-3)
    assert np.array_equal(bank.exemplars.ids, variants["en"].classes[0].banks[0].exemplars.ids)


def test_part_terms_are_weighted_maxima_of_the_whole_and_its_quarters(variants):
    own, verdict = Detector(variants["parts"]).trace(street(rng())[0]).judged[0]
    parts = variants["parts"].classes[0].parts
    responses = correlate(own.detail[0], parts.filters[1], "valid")[0]
    rows, columns = ([slice((n + 1) // 2), slice(n // 2, n)] for n in responses.shape)
    maxima = [responses.max(), *(responses[row, column].max() for row in rows for column in columns)]
    assert verdict.part_terms[0, 1] == pytest.approx(parts.weights[1] @ maxima + parts.biases[1], abs=1e-3)


def test_both_votes_give_the_heading(variants):
    bgr, _, alpha = street(rng())
    continuous, binned = (Detector(variants[name]).detect(bgr).alphas[0] for name in ("en", "bins"))
    assert abs(wrap_angle(continuous - alpha)) < 0.01
    assert abs(wrap_angle(binned - np.round(alpha / np.pi) * np.pi)) < 1e-5


def test_the_binned_vote_takes_the_heaviest_bin(variants):
    voters = replace(
        variants["en"].classes[0].banks[0].exemplars[:4], alphas=np.array([0.7, 0.9, 1.5, np.nan])
    )
    votes = count_votes(np.array([[1, 1, 1.9, 5], [1, 1, 2.1, 5]]) @ ballots(voters, binned=True))
    np.testing.assert_allclose(votes.alphas, [np.pi / 4, np.pi / 2])
    np.testing.assert_allclose(votes.alpha_spreads, np.pi / 4 / np.sqrt(12), rtol=0.01)


def test_occluded_objects_can_be_left_out_and_exemplars_capped(mined):
    recipe = replace(TINY, occluded=False, most_exemplars=10)
    frames = fit_scorer(mined, 0, recipe, rng()).banks[0].exemplars.frames
    assert 0 < len(frames) <= 10 and all(int(name.removesuffix(".png")) % 2 == 0 for name in frames)


def test_components_come_with_their_mirror_images(mined):
    means = mined.model.classes[0].components.means
    assert len(means) == 2
    np.testing.assert_allclose(mined.model.features.mirror(means), means[::-1], atol=1e-4)


def test_a_learned_projection_gathers_objects_that_face_the_same_way(mined, monkeypatch):
    monkeypatch.setattr("exnet_ros.learn.projection.STEPS", 300)
    windows, background = mined.windows["car"], mined.model.window_background
    projection = fit_projection(windows, mined.shots, background, 8, rng())
    vectors = exemplars.whiten(exemplars.project(windows.descriptors, projection), background, projection)
    best = exemplars.best_windows(windows)
    facing = np.sign(np.cos([mined.shots[number].alphas[0] for number in windows.shots[best]]))
    cosines, is_alike = vectors[best] @ vectors[best].T, facing[:, None] == facing
    assert cosines[is_alike].mean() > cosines[~is_alike].mean() + 0.2
    assert cosines[is_alike].mean() > (vectors[windows.overlaps < 0.2] @ vectors[best].T).mean() + 0.4


def test_few_objects_keep_their_whole_descriptors(variants):
    assert TINY.rank and variants["en"].classes[0].banks[0].projection is None


def test_whitening_keeps_the_cosines_of_a_learned_projection():
    mixing, vectors, projection = (rng().normal(size=shape) for shape in ((20, 20), (9, 20), (20, 5)))
    background = Background(np.zeros(20), mixing @ mixing.T, 0.3)
    stretched = _against_whitening(projection, background)
    ours, learned = exemplars.whiten(vectors @ stretched, background, stretched), unit(vectors @ projection)
    np.testing.assert_allclose(ours @ ours.T, learned @ learned.T, atol=1e-4)


def test_discovery_ranks_a_planted_part_first_and_keeps_no_two_alike():
    generator = rng()
    objects, others = generator.normal(size=(2, 80, 8, 6, 6)).astype(np.float32)
    planted = 2 * generator.normal(size=(8, 3, 3))
    for own, (y, x) in zip(objects, generator.integers(0, 4, (80, 2)), strict=True):
        own[:, y : y + 3, x : x + 3] += planted
    filters = discover_parts(objects, others, 3, Background(np.zeros(72), np.eye(72), 0), generator)
    directions = unit(filters.reshape(len(filters), -1))
    assert directions[0] @ unit(planted.ravel()) > 0.9
    assert np.triu(directions @ directions.T, 1).max() <= 0.5


def test_parts_work_on_learned_features(detector, shared_data):
    labelled, pipeline = read_set(shared_data / "kitti", "val"), Pipeline(detector.model, Runtime())
    shots = [Shot(labelled, frame) for frame in labelled.frames[::40]]
    windows = mine(pipeline, shots, ["car"], 64)["car"]
    pooled = pool_parts(pipeline.scanner, windows, shots, 10, Runtime(), rng())
    car = with_parts(detector.model.classes[detector.classes.index("car")], pooled)
    shot = shots[windows.shots[windows.overlaps.argmax()]]
    found, (why, *_) = Detector(replace(detector.model, classes=(car,))).explain(shot.picture())
    assert iou(found.boxes[:1], shot.frame.boxes).max() > 0.5
    assert why.parts and why.exemplars and total(why) == pytest.approx(why.score, abs=1e-3)


def test_the_command_trains_on_crops_alone(tmp_path):
    generator, folder = rng(), tmp_path / "cars" / "TrainImages"
    folder.mkdir(parents=True)
    for number in range(8):
        cv2.imwrite(str(folder / f"neg-{number}.png"), crop := clutter(generator, 72, 40))
        draw_car(crop, np.array([2.0, 2, 70, 38]), number % 2)
        cv2.imwrite(str(folder / f"pos-{number}.png"), crop)
    save_background(tiny_statistics(), statistics := tmp_path / "background.npz")
    options = (
        f"--features hog --channels 7 --levels 3 --scorer none --parts 0 --background {statistics}".split()
    )
    assert main(["train", str(folder.parent), "--out", str(tmp_path / "m"), *options]) == 0
    bgr, box, _ = street(generator)
    assert iou(Detector.load(tmp_path / "m").detect(bgr).boxes[:1], box[None]) > 0.6


def test_too_few_objects_and_bad_settings_are_refused(tmp_path):
    labelled = drawn_set(tmp_path, 1)
    for name, count in (("car", 2), ("bus", 0)):
        with pytest.raises(DatasetError, match=f"'{name}' has too few clear boxes .* {count} where"):
            mine_hog([labelled], [name], tiny_statistics(), TINY, Runtime(), rng())
    add_hog_arguments((parser := argparse.ArgumentParser()).add_argument_group())
    for words in (["--levels", "0"], ["--min-height", "nan"], ["--save-background", "labels.txt"]):
        with pytest.raises(SettingError, match=words[0]):
            train_hog([labelled], ["car"], parser.parse_args(words))
