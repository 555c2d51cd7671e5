"""The detector on a bag, in simulated time.

ros2 launch exnet_ros replay.launch.py bag:=my_bag image:=/camera/image_raw
"""

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    RegisterEventHandler,
    Shutdown,
    TimerAction,
)
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessIO
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

READY = b"detecting on "  # what the node logs once it is active


def generate_launch_description() -> LaunchDescription:
    share = FindPackageShare("exnet_ros")
    play = ExecuteProcess(
        # The delay lets the node find the player's topics before the first frame.
        cmd=["ros2", "bag", "play", LaunchConfiguration("bag"), "--clock", "100", "--delay", "1"]
        + ["--rate", LaunchConfiguration("rate")],
        additional_env={
            "FASTRTPS_DEFAULT_PROFILES_FILE": PathJoinSubstitution(
                [share, "config", "fastdds_large_frames.xml"]
            )
        },
        output="screen",
        on_exit=[TimerAction(period=1.0, actions=[Shutdown(reason="the bag has ended")])],
    )
    waiting = [play]

    def play_once_ready(event: ProcessIO) -> ExecuteProcess | None:
        return waiting.pop() if waiting and READY in event.text else None

    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="a ROS 2 bag"),
            DeclareLaunchArgument("rate", default_value="1.0", description="the speed of replay"),
            RegisterEventHandler(OnProcessIO(on_stdout=play_once_ready, on_stderr=play_once_ready)),
            IncludeLaunchDescription(
                PathJoinSubstitution([share, "launch", "detector.launch.py"]),
                launch_arguments={"use_sim_time": "true"}.items(),
            ),
        ]
    )
