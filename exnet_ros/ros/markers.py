"""Detections as RViz markers: a box, a heading arrow and a caption for each."""

import math
from typing import Any

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from exnet_ros.detections import Detections
from exnet_ros.render.overlay import caption, class_colour
from exnet_ros.ros.messages import placed, poses

LIFETIME = Duration(sec=1)  # so that a dead camera's objects leave the screen


def markers(found: Detections, header: Any) -> MarkerArray:
    found = placed(found)
    drawn = [Marker(header=header, action=Marker.DELETEALL)]
    for row, (pose, size) in enumerate(zip(poses(found), found.sizes.tolist(), strict=True)):
        length, width, height = size
        blue, green, red = (part / 255 for part in class_colour(found.labels[row]))
        above = Pose(position=Point(x=pose.position.x, y=pose.position.y - height, z=pose.position.z))
        shapes = [
            ("boxes", Marker.CUBE, pose, Vector3(x=length, y=width, z=height), 0.45, ""),
            ("captions", Marker.TEXT_VIEW_FACING, above, Vector3(z=0.6), 1.0, caption(found, row)),
        ]
        if math.isfinite(found.alphas[row]):
            shapes.append(("headings", Marker.ARROW, pose, Vector3(x=length / 2 + 1, y=0.2, z=0.2), 1.0, ""))
        drawn += [
            Marker(
                header=header,
                ns=group,
                id=row,
                type=shape,
                pose=place,
                scale=scale,
                color=ColorRGBA(r=red, g=green, b=blue, a=opacity),
                text=text,
                lifetime=LIFETIME,
            )
            for group, shape, place, scale, opacity, text in shapes
        ]
    return MarkerArray(markers=drawn)
