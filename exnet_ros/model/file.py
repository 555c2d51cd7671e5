"""The model file: a NumPy .npz archive of plain arrays, with their layout as JSON in "manifest"."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from exnet_ros.errors import ModelError
from exnet_ros.features.hog import HogFeatures, HogGrid
from exnet_ros.features.learned import LearnedFeatures
from exnet_ros.files import atomic_path
from exnet_ros.model.contents import (
    Background,
    Bank,
    ClassModel,
    CloseLook,
    Components,
    Exemplars,
    Model,
    Parts,
    Rehearsal,
)

FORMAT_VERSION = 1
SHIPPED_MODEL = Path(__file__).with_name("road.model")
MAX_BYTES = 1 << 30  # packed or unpacked

# These names and their fields' names are the format. A new field needs a default.
_TYPES = {
    kind.__name__: kind
    for kind in (
        Background,
        Bank,
        ClassModel,
        CloseLook,
        Components,
        Exemplars,
        HogFeatures,
        HogGrid,
        LearnedFeatures,
        Model,
        Parts,
        Rehearsal,
    )
}


def save_model(model: Model, path: str | Path) -> None:
    """Write the file whole, or not at all."""
    arrays: dict[str, Any] = {}
    manifest = {"version": FORMAT_VERSION, "model": _pack(replace(model, digest=""), arrays)}
    with atomic_path(Path(path)) as partial, partial.open("wb") as file:
        np.savez_compressed(file, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)


def load_model(path: str | Path | None = None) -> Model:
    """Read a model file, or the shipped one for None."""
    path = Path(path).expanduser() if path else SHIPPED_MODEL
    if not path.is_file():
        raise ModelError(f"there is no model file at {path}")
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if max(unpacked, path.stat().st_size) > MAX_BYTES:
            raise ModelError(f"{path} is over the limit of 1 GiB for a model")
        content = path.read_bytes()
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            manifest = json.loads(arrays["manifest"].tobytes())
            if manifest["version"] > FORMAT_VERSION:
                raise ModelError(
                    f"{path} has format version {manifest['version']}, newer than this release's "
                    f"{FORMAT_VERSION}: upgrade exnet_ros"
                )
            return replace(_unpack(manifest["model"], arrays), digest=hashlib.sha256(content).hexdigest())
    except PermissionError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        RuntimeError,
    ) as error:
        raise ModelError(f"{path} is damaged, or is not an exnet model: {error}") from error


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    def stored(array: np.ndarray) -> str:
        arrays[name := str(len(arrays))] = array
        return name

    if is_dataclass(value):
        return {type(value).__name__: {f.name: _pack(getattr(value, f.name), arrays) for f in fields(value)}}
    if isinstance(value, tuple):
        return {"tuple": [_pack(item, arrays) for item in value]}
    if isinstance(value, bytes):
        return {"bytes": stored(np.frombuffer(value, np.uint8))}
    if isinstance(value, np.ndarray):
        return {"array": stored(value)}
    return {"plain": value.item() if isinstance(value, np.generic) else value}


def _unpack(packed: dict[str, Any], arrays: Any) -> Any:
    ((kind, content),) = packed.items()
    match kind:
        case "plain":
            return content
        case "array":
            return arrays[content]
        case "bytes":
            return arrays[content].tobytes()
        case "tuple":
            return tuple(_unpack(item, arrays) for item in content)
    return _TYPES[kind](**{name: _unpack(item, arrays) for name, item in content.items()})
