"""Generate vision_msgs into this virtual environment: it is the one ROS package here with no wheel."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from exnet_ros.ros.vision_msgs_schema import DEFINITIONS

PACKAGE_XML = """<?xml version="1.0"?>
<package format="3">
  <name>vision_msgs</name>
  <version>4.1.1</version>
  <description>The vision_msgs types that exnet_ros publishes</description>
  <maintainer email="exnet_ros@example.invalid">exnet_ros</maintainer>
  <license>Apache-2.0</license>
  <depend>geometry_msgs</depend>
  <depend>std_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

CMAKE_LISTS = """cmake_minimum_required(VERSION 3.20)
project(vision_msgs)
foreach(package ament_cmake rosidl_default_generators geometry_msgs std_msgs)
  find_package(${package} REQUIRED)
endforeach()
file(GLOB messages RELATIVE ${PROJECT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(vision_msgs ${messages} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def drop_build_machine_paths(prefix: Path) -> None:
    """The wheels name include folders of the machine that built them, which CMake refuses."""
    for export in prefix.glob("share/*/cmake/*rosidl_generator_pyExport.cmake"):
        export.write_text(re.sub(r'/opt/python/[^;"]*;?', "", export.read_text()))


def write_package(source: Path) -> None:
    (source / "msg").mkdir()
    (source / "package.xml").write_text(PACKAGE_XML)
    (source / "CMakeLists.txt").write_text(CMAKE_LISTS)
    for type_name, text in DEFINITIONS.items():
        (source / "msg" / f"{Path(type_name).name}.msg").write_text(text)


def main() -> None:
    if not shutil.which(os.environ.get("CXX", "c++")):
        sys.exit("vision_msgs needs a C++ compiler and Python's headers: apt install g++ python3-dev")
    prefix = Path(sys.prefix)
    drop_build_machine_paths(prefix)
    environment = os.environ | {
        "AMENT_PREFIX_PATH": str(prefix),
        "CMAKE_PREFIX_PATH": str(prefix),
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "MAKEFLAGS": "",
    }
    options = [f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPython3_EXECUTABLE={sys.executable}"]
    with tempfile.TemporaryDirectory() as source:
        write_package(Path(source))
        for arguments in (
            ["-S", ".", "-B", "build", "-DBUILD_TESTING=OFF", *options],
            ["--build", "build", "--target", "install", "--parallel", str(os.cpu_count())],
        ):
            step = subprocess.run(
                ["cmake", *arguments], cwd=source, env=environment, capture_output=True, text=True
            )
            if step.returncode:
                sys.exit(f"{step.stdout}{step.stderr}\nvision_msgs could not be generated")


if __name__ == "__main__":
    main()
