"""The feature network's training and export. These need torch and the ImageNet weights."""

import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from shapes import draw_set

from exnet_ros import Detector
from exnet_ros.cli.main import main
from exnet_ros.datasets import read_set
from exnet_ros.evaluate import evaluate
from exnet_ros.runtime import Runtime

torch = pytest.importorskip("torch")

from exnet_ros.learn.network import batches, training  # noqa: E402
from exnet_ros.learn.network.layers import Conv, FeatureNetwork, to_pixels  # noqa: E402
from exnet_ros.learn.network.pruning import pruned_weights  # noqa: E402
from exnet_ros.learn.network.weights import load_weights  # noqa: E402

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "weights/road.model.weights"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return draw_set(tmp_path_factory.mktemp("train") / "signs", 24)


@pytest.fixture(scope="module")
def trained(data):
    out = data.parent / "m.model"
    assert main(["train", str(data), "--features", "learned", "--out", str(out), "--steps", "160"]) == 0
    return out


def test_a_model_from_nothing_finds_its_classes(trained, tmp_path):
    detector, new = (
        Detector.load(trained, min_score=0.01),
        read_set(draw_set(tmp_path / "new", 10, seed=1), "val"),
    )
    result = evaluate(new, [detector.detect(cv2.imread(str(frame.image))) for frame in new.frames])
    assert detector.classes == ("board", "ring")
    assert min(result["board"].ap, result["ring"].ap) > 70


def assert_same_network(model, weights, classes, bgr):
    """Of a 256×192 picture, which the scan does not stretch."""
    load_weights(network := FeatureNetwork(len(classes)).eval(), classes, weights)
    scan = replace(model.features, frame_scale=1.0).scanner(Runtime()).scan(bgr)
    windows = np.array([[10.0, 20, 90, 100], [-8, 150, 60, 200], [170, 33, 250, 77]])
    with torch.no_grad():
        fine, coarse = network.maps(to_pixels(torch.from_numpy(bgr)[None]))
        hidden = network.describe(fine, coarse, torch.from_numpy(windows).float()[None]).numpy()
    cells = fine[0].flatten(1).T.numpy()
    for exported, exact in (
        (scan.cells[: len(cells)], cells),
        (scan.describe(np.zeros(3, int), windows)[0], hidden),
    ):
        assert np.mean((exported[:, : exact.shape[1]] - exact) ** 2) < 0.05 * exact.var()


def test_the_int8_graphs_agree_with_the_float_network(trained, data):
    bgr = cv2.imread(str(data / "0.png"))
    assert_same_network(Detector.load(trained).model, Path(f"{trained}.weights"), ["board", "ring"], bgr)


def test_the_committed_weights_are_the_shipped_network(detector, shared_data):
    bgr = cv2.imread(str(shared_data / "kitti/training/image_2/000007.jpg"))[128:320, 448:704].copy()
    assert_same_network(detector.model, SHIPPED_WEIGHTS, detector.classes, bgr)


def test_a_run_starts_from_weights_and_matches_their_classes_by_name(trained, data, tmp_path, monkeypatch):
    for module in (batches, training):
        monkeypatch.setattr(module, "BATCHES_A_ROUND", 1)
    start, names = Path(f"{trained}.weights"), ["cone", "ring", "board"]
    training.train_features([read_set(data, "train")], [1], names, tmp_path / "m", 1, 0, 1, start)
    load_weights(before := FeatureNetwork(2), ["board", "ring"], start)
    load_weights(after := FeatureNetwork(3), names, tmp_path / "m.weights")
    assert torch.allclose(after.evidence.weight[[2, 1]], before.evidence.weight, atol=0.005)
    assert not torch.allclose(after.evidence.weight[1:], before.evidence.weight, atol=0.005)


def test_pruning_loses_nothing_where_channels_repeat_each_other():
    torch.manual_seed(0)
    wide, narrow = (
        torch.nn.Sequential(Conv(3, n), Conv(n, n, 3, groups=n), Conv(n, 5, relu=False)).eval()
        for n in (8, 4)
    )
    for layer in wide[:2]:
        layer.conv.weight.data = layer.conv.weight.data[::2].repeat_interleave(2, 0)
    pixels = torch.randn(4, 3, 16, 16)
    narrow.load_state_dict(pruned_weights(wide, narrow, pixels))
    assert (narrow(pixels) - wide(pixels)).std() < 0.02 * wide(pixels).std()


def test_an_interrupted_run_ends_where_an_unbroken_one_does(data, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "ROUNDS_A_CHECKPOINT", 1)
    for module in (batches, training):
        monkeypatch.setattr(module, "BATCHES_A_ROUND", 2)
    sets, save = [read_set(data, "train")], torch.save

    def save_and_keep_the_first(state, path):
        save(state, path)
        if state["round"] == 1:
            shutil.copy(path, tmp_path / "interrupted.checkpoint")

    monkeypatch.setattr(torch, "save", save_and_keep_the_first)
    whole, resumed = (
        training.train_features(sets, [1], ["ring"], tmp_path / name, 6, 3, 1)[0]
        for name in ("whole", "interrupted")
    )
    assert (whole.maps_graph, whole.describe_graph) == (resumed.maps_graph, resumed.describe_graph)


def test_a_class_that_a_set_leaves_unlabelled_is_not_background_there(data):
    labelled = replace(read_set(data, "train"), complete_classes=("ring",))
    for batch in batches.Rounds([labelled], [1], ["board", "ring"], seed=0)[0]:
        assert not batch.known[..., 0].any()
        assert batch.known[..., 1].float().mean() > 0.7


def test_mistakes_in_the_command_are_named(trained, data, capsys):
    command, content = (
        ["train", str(data), "--features", "learned", "--out", str(trained)],
        trained.read_bytes(),
    )
    for extra, cause in (
        (["--seed", "5"], "other data"),
        (["--start", str(SHIPPED_WEIGHTS)], "other data"),
        (["--start", f"{trained}.weights"], "would overwrite"),
        (["--start", str(trained)], ".weights file"),
        (["--start", str(data / "none")], ".weights file"),
        (["--classes", "cone"], "cone"),
        (["--shares", "1", "2"], "one number"),
    ):
        assert main([*command, *extra]) == 1
        assert cause in capsys.readouterr().err
    assert trained.read_bytes() == content
