"""The ROS 2 node. This file imports nothing, so that bags can be read and written without rclpy."""
