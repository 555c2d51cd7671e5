"""The detector on a live camera: ros2 launch exnet_ros detector.launch.py image:=/camera/image_raw"""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

CONFIG = PathJoinSubstitution([FindPackageShare("exnet_ros"), "config"])
# These override the parameter file, but only where they are given.
OVERRIDES = {
    "image_transport": "raw or compressed",
    "model": "a model file",
    "camera_info_file": "a camera_info YAML file",
}


def detector(context: LaunchContext) -> list[Node]:
    given = {name: value for name in OVERRIDES if (value := LaunchConfiguration(name).perform(context))}
    is_simulated = IfCondition(LaunchConfiguration("use_sim_time")).evaluate(context)
    node = Node(
        package="exnet_ros",
        executable="detector",
        name="exnet",
        namespace=LaunchConfiguration("namespace"),
        parameters=[LaunchConfiguration("params_file"), given | {"use_sim_time": is_simulated}],
        remappings=[("image_raw", LaunchConfiguration("image"))],
        output="screen",
        on_exit=Shutdown(),
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    defaults, view = (PathJoinSubstitution([CONFIG, name]) for name in ("exnet.yaml", "exnet.rviz"))
    return LaunchDescription(
        [
            DeclareLaunchArgument("image", default_value="image_raw", description="the camera's topic"),
            DeclareLaunchArgument("namespace", default_value="", description="the node's namespace"),
            DeclareLaunchArgument("params_file", default_value=defaults, description="a parameter file"),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="follow /clock"),
            DeclareLaunchArgument("rviz", default_value="false", description="also start RViz"),
            DeclareLaunchArgument("frame", default_value="camera", description="the images' frame, for RViz"),
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, text in OVERRIDES.items()
            ),
            OpaqueFunction(function=detector),
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", view, "-f", LaunchConfiguration("frame")],
                parameters=[{"use_sim_time": LaunchConfiguration("use_sim_time")}],
                condition=IfCondition(LaunchConfiguration("rviz")),
            ),
        ]
    )
