"""A trained network's weights as a file, from which another run can start."""

import json
from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from exnet_ros.errors import SettingError
from exnet_ros.files import atomic_path
from exnet_ros.learn.network.layers import FeatureNetwork

CLASS_LAYERS = ("evidence", "classify")


def save_weights(network: FeatureNetwork, classes: Sequence[str], path: Path) -> None:
    """Write safetensors. Matrices are in half precision, which is still far finer than the model's int8."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous()
        for name, tensor in network.state_dict().items()
    }
    with atomic_path(path) as partial:
        partial.write_bytes(save(tensors, {"classes": json.dumps(list(classes))}))


def load_weights(network: FeatureNetwork, classes: Sequence[str], path: Path) -> None:
    """Copy a file's weights in. Classes are matched by name, and those that it lacks stay as they are."""
    state = network.state_dict()
    try:
        with safe_open(path, "pt") as saved:
            known = json.loads(saved.metadata()["classes"])
            shared = [name for name in classes if name in known]
            ours, theirs = [classes.index(name) for name in shared], [known.index(name) for name in shared]
            for name, tensor in state.items():
                if name.startswith(CLASS_LAYERS):
                    tensor[ours] = saved.get_tensor(name)[theirs].float()
                else:
                    state[name] = saved.get_tensor(name)
        network.load_state_dict(state)
    except (OSError, SafetensorError, KeyError, TypeError, RuntimeError) as error:
        raise SettingError(f"cannot read {path} as the .weights file of `exnet train`: {error}") from error
