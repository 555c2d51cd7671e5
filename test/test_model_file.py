import io
import json
import zipfile
from dataclasses import MISSING, fields
from pathlib import Path

import numpy as np
import pytest

from exnet_ros import Detector
from exnet_ros.errors import ModelError
from exnet_ros.model.file import _TYPES, FORMAT_VERSION, SHIPPED_MODEL, load_model

# What files of version 1 hold. Never edit this: add a default, or a migration.
VERSION_1 = {
    "Background": "mean covariance shrinkage",
    "Bank": "exemplars projection a b against scorer",
    "ClassModel": (
        "name components banks c first_weight slope intercept parts binned_vote close_look box_offset"
    ),
    "CloseLook": "graph window_background rehearsal",
    "Components": "means gains floor same_window places_a_window most_windows",
    "Exemplars": ("ids vectors sets frames boxes mirrored alphas sizes offsets model_labelled thumbnails"),
    "HogFeatures": "window descriptor aspects min_height levels basis refiners max_height",
    "HogGrid": "rows columns cell margin",
    "LearnedFeatures": "maps_graph describe_graph frame_scale",
    "Model": (
        "features cell_background window_background classes rehearsal card digest same_object close_look"
    ),
    "Parts": "filters span weights biases",
    "Rehearsal": "descriptors labels",
}


@pytest.mark.parametrize(("kind", "stored"), VERSION_1.items())
def test_files_of_version_1_still_fit_the_types(kind, stored):
    columns = fields(_TYPES[kind])
    required = {c.name for c in columns if c.default is MISSING and c.default_factory is MISSING}
    assert required <= set(stored.split()) <= {c.name for c in columns}


def rewritten(path: Path, change) -> Path:
    with np.load(SHIPPED_MODEL) as archive:
        arrays = dict(archive)
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest, arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})
    return path


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    path = rewritten(tmp_path / "m.model", lambda manifest, _: manifest.update(version=FORMAT_VERSION + 1))
    with pytest.raises(ModelError, match="newer.*upgrade"):
        load_model(path)


def flipped(content: bytes) -> bytes:
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 0x55]) + content[middle + 1 :]


def other_archive(_: bytes) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("weights.txt", "1")
    return file.getvalue()


@pytest.mark.parametrize("damage", [lambda _: b"", lambda c: c[: len(c) // 2], flipped, other_archive])
def test_a_damaged_file_is_named(tmp_path, damage):
    (path := tmp_path / "m.model").write_bytes(damage(SHIPPED_MODEL.read_bytes()))
    with pytest.raises(ModelError, match="m.model is damaged"):
        Detector.load(path)


@pytest.mark.parametrize("number", ["0", "2", "6"])
def test_arrays_that_do_not_fit_together_are_damage_too(tmp_path, number):
    path = rewritten(tmp_path / "m.model", lambda _, arrays: arrays.update({number: arrays[number][:-7]}))
    with pytest.raises(ModelError, match="m.model is damaged"):
        Detector.load(path)


def test_a_pickle_in_a_model_is_never_loaded(tmp_path):
    path = rewritten(tmp_path / "m.model", lambda _, arrays: arrays.update({"0": np.array([{}], object)}))
    with pytest.raises(ModelError, match="pickle"):
        load_model(path)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "none.model", tmp_path):
        with pytest.raises(ModelError, match="no model file"):
            load_model(path)
