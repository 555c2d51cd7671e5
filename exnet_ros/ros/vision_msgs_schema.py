"""The wire schema of the vision_msgs 4.1.1 types that this package publishes.

Bags are written with it, and `make env` generates the Python package from it where ROS is not installed.
"""

_FIELDS = {
    "Point2D": ["float64 x", "float64 y"],
    "Pose2D": ["vision_msgs/Point2D position", "float64 theta"],
    "BoundingBox2D": ["vision_msgs/Pose2D center", "float64 size_x", "float64 size_y"],
    "BoundingBox3D": ["geometry_msgs/Pose center", "geometry_msgs/Vector3 size"],
    "ObjectHypothesis": ["string class_id", "float64 score"],
    "ObjectHypothesisWithPose": [
        "vision_msgs/ObjectHypothesis hypothesis",
        "geometry_msgs/PoseWithCovariance pose",
    ],
    **{
        f"Detection{space}": [
            "std_msgs/Header header",
            "vision_msgs/ObjectHypothesisWithPose[] results",
            f"vision_msgs/BoundingBox{space} bbox",
            "string id",
        ]
        for space in ("2D", "3D")
    },
    "Detection2DArray": ["std_msgs/Header header", "vision_msgs/Detection2D[] detections"],
    "Detection3DArray": ["std_msgs/Header header", "vision_msgs/Detection3D[] detections"],
    "VisionClass": ["uint16 class_id", "string class_name"],
    "LabelInfo": ["std_msgs/Header header", "vision_msgs/VisionClass[] class_map", "float32 threshold"],
    "VisionInfo": [
        "std_msgs/Header header",
        "string method",
        "string database_location",
        "int32 database_version",
    ],
}

DEFINITIONS = {f"vision_msgs/msg/{name}": "\n".join(fields) + "\n" for name, fields in _FIELDS.items()}
