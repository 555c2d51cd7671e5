"""Writing ONNX graphs and running them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from exnet_ros.errors import SettingError

MAX_THREADS = 256


class Graph:
    """Collects nodes. A tensor is its name; anything else given as an input becomes a constant."""

    def __init__(self) -> None:
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def input(self, name: str, shape: list[int | str], dtype: type = np.float32) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.multi_op(kind, 1, *inputs, **attributes)[0]

    def multi_op(self, kind: str, output_count: int, *inputs: Any, **attributes: Any) -> list[str]:
        outputs = [f"{kind}{len(self._nodes)}.{index}" for index in range(output_count)]
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        self._nodes.append(helper.make_node(kind, names, outputs, outputs[0], **attributes))
        return outputs

    def half_constant(self, value: np.ndarray) -> str:
        """A float constant that is stored in 16 bits."""
        return self.op("Cast", self._constant(value, np.float16), to=TensorProto.FLOAT)

    def _constant(self, value: Any, precision: type = np.float32) -> str:
        array, name = np.asarray(value), f"constant{len(self._constants)}"
        self._constants.append(
            numpy_helper.from_array(array.astype(precision) if array.dtype.kind == "f" else array, name)
        )
        return name

    def serialise(self, *outputs: str) -> bytes:
        typeless = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self._nodes, "exnet", self._inputs, typeless, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


@dataclass(frozen=True)
class Runtime:
    """Where graphs run."""

    threads: int = 1
    provider: str = "CPUExecutionProvider"

    def __post_init__(self) -> None:
        if not 1 <= self.threads <= MAX_THREADS:
            raise SettingError(f"threads must be from 1 to {MAX_THREADS}, not {self.threads}")
        if self.provider not in (available := onnxruntime.get_available_providers()):
            raise SettingError(f"onnxruntime has no provider {self.provider}, only {', '.join(available)}")

    def session(self, graph: bytes, heavy: bool = False) -> onnxruntime.InferenceSession:
        """Only a `heavy` graph gets threads: waking them costs more than a light one takes."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads if heavy else 1
        options.log_severity_level = 3
        # Otherwise the workers spin on between frames and take a core from the rest of the vehicle.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(graph, options, [self.provider], enable_fallback=False)
        if self.provider not in session.get_providers():
            raise SettingError(f"the provider {self.provider} is installed but did not start")
        return session
