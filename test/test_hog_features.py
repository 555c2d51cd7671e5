"""The HOG kernels against plain versions, the pyramid's geometry, and the background statistics."""

from dataclasses import replace

import numpy as np
import pytest
from hog_making import clutter, tiny_statistics
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from exnet_ros.boxes import extents, iou
from exnet_ros.errors import DatasetError
from exnet_ros.features.hog import MIRRORED, NO_WINDOW, HogFeatures, HogGrid
from exnet_ros.features.hog_kernels import hog, resample
from exnet_ros.features.hog_pyramid import lay_out
from exnet_ros.learn.hog_background import (
    REACH,
    _autocovariance,
    load_background,
    measure_background,
    save_background,
)
from exnet_ros.runtime import Graph, Runtime

FEATURES = HogFeatures(
    HogGrid(6, 9, 4, 0.5), HogGrid(7, 12, 8, 1), (1.3, 2.1), 25.0, 4, np.eye(31, 7, dtype="f")
)
quick = settings(max_examples=20, deadline=None, derandomize=True)


def plain_hog(planes, cell):
    """Felzenszwalb et al., section 6, one pixel and one cell at a time."""
    planes, (height, width) = planes.astype(float), planes.shape[1:]
    rows, columns = height // cell, width // cell
    sums = np.zeros((rows, columns, 18))
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            gradients = (
                planes[:, y, x + 1] - planes[:, y, x - 1] + 1j * (planes[:, y + 1, x] - planes[:, y - 1, x])
            )
            strongest = gradients[(gradients.real**2 + gradients.imag**2).argmax()]
            turn = round(np.angle(strongest + 1e-6) / np.radians(20)) % 18
            down, across = (
                np.maximum(1 - abs((at + 0.5) / cell - 0.5 - np.arange(count)), 0)
                for at, count in ((y, rows), (x, columns))
            )
            sums[:, :, turn] += abs(strongest) * np.outer(down, across)
    undirected = sums[..., :9] + sums[..., 9:]
    energy, features = np.pad((undirected**2).sum(2), 1, "edge"), np.zeros((31, rows, columns))
    for y, x, block in np.ndindex(rows, columns, 4):
        norm = np.sqrt(energy[y + block // 2 :, x + block % 2 :][:2, :2].sum() + 1e-4)
        clipped = np.minimum(np.r_[sums[y, x], undirected[y, x]] / norm, 0.2)
        features[:27, y, x] += clipped / 2
        features[27 + block, y, x] = clipped[:18].sum() / np.sqrt(18)
    return features


@quick
@given(
    st.sampled_from([4, 8]), st.integers(1, 3), st.integers(1, 6), st.sampled_from([1, 3]), st.integers(0, 99)
)
def test_the_kernel_equals_the_plain_version(cell, rows, columns, colours, seed):
    planes = np.random.default_rng(seed).integers(0, 256, (colours, rows * cell, columns * cell), np.uint8)
    np.testing.assert_allclose(hog(planes[None], cell)[0], plain_hog(planes, cell), atol=1e-4)


def test_a_flat_picture_has_no_features():
    assert not hog(np.full((1, 3, 16, 24), 200, np.uint8), 8).any()


def test_mirroring_permutes_the_channels():
    planes = np.random.default_rng(0).integers(0, 256, (1, 3, 32, 48), np.uint8)
    errors = hog(planes[..., ::-1].copy(), 8)[0] - hog(planes, 8)[0][MIRRORED, :, ::-1]
    assert np.abs(errors).mean() < 0.003  # an exactly vertical gradient lies between two bins


@quick
@given(st.floats(-60, 60), st.floats(-60, 60), st.floats(0, 90), st.floats(0, 90))
def test_resampling_is_bilinear_and_repeats_the_edge(left, top, width, height):
    planes = np.random.default_rng(0).integers(0, 256, (3, 30, 40), np.uint8)
    crop = resample(planes, np.array([[left, top, left + width, top + height]]), 6, 10)[0]
    points = np.meshgrid(
        top + (np.arange(6) + 0.5) * height / 6 - 0.5,
        left + (np.arange(10) + 0.5) * width / 10 - 0.5,
        indexing="ij",
    )
    expected = [map_coordinates(plane.astype(float), points, order=1, mode="nearest") for plane in planes]
    np.testing.assert_allclose(crop, expected, atol=0.51)


@quick
@given(st.integers(1, 500), st.integers(1, 300), st.integers(1, 10))
def test_levels_never_overlap_on_the_sheet(width, height, levels):
    layout = lay_out(replace(FEATURES, levels=levels), (width, height))
    rectangles = np.hstack([layout.corners, layout.corners + layout.grids])
    assert np.array_equal(iou(rectangles, rectangles) > 0, np.eye(len(rectangles), dtype=bool))
    assert set(np.unique(layout.owners)) - {-1} == set(range(len(rectangles)))


@pytest.mark.parametrize("levels", [1, 4, 10])
def test_an_octave_has_as_many_levels_as_asked_for(levels):
    features = replace(FEATURES, aspects=(1.6,), levels=levels, max_height=50.0)
    heights = lay_out(features, (1600, 1200)).steps[:, 1] * features.window.inner[1]
    np.testing.assert_allclose(heights, 25 * 2 ** (np.arange(levels + 1) / levels), rtol=0.01)


def test_the_graph_gives_each_place_the_product_with_its_vector():
    rng, graph = np.random.default_rng(0), Graph()
    scan, filters = FEATURES.scanner(Runtime()).scan(clutter(rng)), rng.normal(size=(3, 7 * 6 * 9))
    session = Runtime().session(graph.serialise(FEATURES.correlate(graph, filters)))
    responses = session.run(None, {"cells": scan.cells})[0]
    places = np.flatnonzero(responses[0] > NO_WINDOW / 2)
    assert responses.shape == (3, len(scan)) and len(places) > 1000
    np.testing.assert_allclose(responses[:, places].T, scan.vectors(places) @ filters.T, atol=1e-3)
    windows = scan.windows(places)
    assert extents(windows)[:, 1].min() > 24
    assert iou(windows[::50], scan.windows(scan.locate(windows[::50]))).diagonal().min() > 0.999


def test_a_window_covariance_is_that_of_the_cells_at_each_offset():
    rng = np.random.default_rng(0)
    tiles = [hog(clutter(rng, 80, 48).transpose(2, 0, 1)[None].copy(), 8)[0] for _ in range(5)]
    statistics = _autocovariance(tiles)
    centred = (
        np.array([*tiles, *(tile[MIRRORED, :, ::-1] for tile in tiles)]) - statistics.mean[:, None, None]
    )
    here, there = centred[:, :, :-1, :-2], centred[:, :, 1:, 2:]
    expected = np.einsum("mcyx,mdyx->cd", here, there) / here[:, 0].size
    covariance = statistics.window(2, 3, 0.1).covariance
    np.testing.assert_allclose(covariance.reshape(31, 2, 3, 31, 2, 3)[:, 0, 0, :, 1, 2], expected, atol=1e-6)
    np.testing.assert_allclose(covariance, covariance.T, atol=1e-6)
    assert not statistics.window(1, REACH + 2, 0.1).covariance[0, -1]


def test_blank_pictures_give_a_finite_whitener():
    statistics = measure_background([np.zeros((1, 1, 3), np.uint8)], np.random.default_rng(0))
    assert np.isfinite(statistics[8].window(2, 2, 0.1).whitener()).all()


def test_statistics_are_saved_and_a_damaged_file_is_refused(tmp_path):
    save_background(tiny_statistics(), path := tmp_path / "background.npz")
    for cell, loaded in load_background(path).items():
        assert np.array_equal(loaded.covariances, tiny_statistics()[cell].covariances)
    for content in (b"", b"text", path.read_bytes()[:5000]):
        path.write_bytes(content)
        with pytest.raises(DatasetError, match="background statistics"):
            load_background(path)
