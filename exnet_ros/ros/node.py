"""The lifecycle node. It owns the parameters and the model, and gives each camera a stream."""

import re
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from exnet_ros.errors import ExnetError, SettingError
from exnet_ros.ros.configuration import Configuration, configure
from exnet_ros.ros.diagnostics import Diagnostics
from exnet_ros.ros.inputs import camera_input
from exnet_ros.ros.outputs import ModelOutputs
from exnet_ros.ros.parameters import CAMERA_PARAMETERS, NODE_PARAMETERS, as_list, current_values, declare
from exnet_ros.ros.stream import CameraStream
from exnet_ros.scene import is_rectified

WATCH_PERIOD = 0.2  # seconds between looks at the publishers and at each camera's health


class DetectorNode(LifecycleNode):
    """Raises SettingError if a parameter that it is started with cannot be declared."""

    def __init__(self) -> None:
        super().__init__("exnet")
        declare(self, NODE_PARAMETERS)
        transport = self.get_parameter("image_transport").value
        self._inputs = {name: camera_input(self, name, transport) for name in self._camera_names()}
        for name, source in self._inputs.items():
            rectified = CAMERA_PARAMETERS["rectified"]._replace(default=is_rectified(source.image_topic))
            declare(self, CAMERA_PARAMETERS | {"rectified": rectified}, name)
        for name in sorted(self._parameter_overrides.keys() - current_values(self).keys()):
            self.get_logger().warning(f"there is no parameter {name}, so its value is not used")

        self._configuration: Configuration | None = None
        self._proposed: Configuration | None = None
        self._streams: dict[str, CameraStream] = {}
        self._model_outputs: ModelOutputs | None = None
        self._diagnostics = Diagnostics(self, {name: s.image_topic for name, s in self._inputs.items()})
        self.add_on_set_parameters_callback(self._check_parameters)
        self.add_post_set_parameters_callback(self._apply_parameters)
        self._refuse_impossible_transitions()
        # A steady clock, because the watch must go on while simulated time stands still.
        self.create_timer(WATCH_PERIOD, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("configure", self._open)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("activate", self._start)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("deactivate", self._stop)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("release the model", self.close)

    on_shutdown = on_error = on_cleanup

    def close(self) -> None:
        """Stop the workers, and release the model and the topics. Safe in any state."""
        for stream in self._streams.values():
            stream.close()
        if self._model_outputs:
            self._model_outputs.close()
        self._streams, self._model_outputs, self._configuration = {}, None, None

    def _open(self) -> None:
        self._configuration = configure(current_values(self), self._inputs)
        self._model_outputs = ModelOutputs(self)
        self._model_outputs.publish(self._configuration.detector)
        for name, source in self._inputs.items():
            self._streams[name] = CameraStream(self, name, source, self._configuration.cameras[name])

    def _start(self) -> None:
        for stream in self._streams.values():
            stream.start()
        topics = ", ".join(source.image_topic for source in self._inputs.values())
        self.get_logger().info(f"detecting on {topics}")

    def _stop(self) -> None:
        for stream in self._streams.values():
            stream.stop()

    def _transition(self, verb: str, action: Callable[[], None]) -> TransitionCallbackReturn:
        """rclpy would swallow an exception without a word."""
        try:
            action()
        except Exception as error:
            is_expected = isinstance(error, ExnetError)
            self.get_logger().error(f"cannot {verb}: {error if is_expected else repr(error)}")
            return TransitionCallbackReturn.FAILURE if is_expected else TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS

    def _refuse_impossible_transitions(self) -> None:
        """Asked for a transition that the state does not have, rclpy raises and ends the process."""
        service = next(service for service in self.services if service.srv_name.endswith("/change_state"))
        change_state = service.callback

        def guarded(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError:
                self.get_logger().warning(f"transition {request.transition.id} is not possible in this state")
                response.success = False
                return response

        service.callback = guarded

    def _camera_names(self) -> tuple[str, ...]:
        names = as_list("cameras", self.get_parameter("cameras").value, str, "[front, rear]")
        for name in names:
            if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name) or names.count(name) > 1:
                raise SettingError(f"camera {name!r} needs a unique name of letters, digits and underscores")
        return names or ("",)

    def _check_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {parameter.name: parameter.value for parameter in parameters}
        try:
            for name, value in changes.items():
                if value is None:
                    raise SettingError(f"{name} cannot be deleted")
            proposed = configure(current_values(self) | changes, self._inputs, self._configuration, changes)
        except Exception as error:  # whatever it is, the running configuration stays
            reason = str(error) if isinstance(error, ExnetError) else repr(error)
            self.get_logger().warning(f"{', '.join(changes)} not changed: {reason}")
            return SetParametersResult(successful=False, reason=reason)
        self._proposed = proposed
        return SetParametersResult(successful=True)

    def _apply_parameters(self, _parameters: list[Parameter]) -> None:
        proposed, self._proposed = self._proposed, None
        if proposed and self._model_outputs:
            self._configuration = proposed
            for name, stream in self._streams.items():
                stream.options = proposed.cameras[name]
            self._model_outputs.publish(proposed.detector)

    def _watch(self) -> None:
        for stream in self._streams.values():
            stream.follow_publishers()
        self._diagnostics.update({name: stream.report() for name, stream in self._streams.items()})
