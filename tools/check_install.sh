#!/usr/bin/env bash
# check_install.sh PLAIN_VENV ROS_VENV: install the last commit as users do, and run it outside the checkout.
set -euo pipefail
plain=$(realpath "$1") ros=$(realpath "$2") checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

echo "A wheel from a git URL, with no ROS and no torch"
"$plain/bin/python" -m pip wheel --quiet --no-deps "git+$("$plain/bin/python" -c \
  'import pathlib, sys; print(pathlib.Path(sys.argv[1]).as_uri())' "$checkout")"
"$plain/bin/python" -m pip install --quiet --no-deps --target site ./*.whl
PYTHONPATH=site "$plain/bin/python" - <<'PYTHON'
import cv2
import exnet_ros
from exnet_ros.demo.drive import synthetic_drive

assert "/site/" in exnet_ros.__file__, exnet_ros.__file__
bgr = next(synthetic_drive()).bgr
assert "car" in exnet_ros.Detector.load().detect(bgr).labels
cv2.imwrite("road.png", bgr)
PYTHON
PYTHONPATH=site site/bin/exnet detect road.png --format kitti --out results
grep --quiet '^Car ' results/road.txt

echo "colcon build and colcon test"
git clone --quiet "$checkout" src/exnet_ros
export AMENT_PREFIX_PATH=${AMENT_PREFIX_PATH:-$ros}
"$ros/bin/colcon" build --base-paths src
test -x install/exnet_ros/lib/exnet_ros/detector
test -f install/exnet_ros/share/exnet_ros/launch/detector.launch.py
"$ros/bin/colcon" test --base-paths src --return-code-on-test-failure --pytest-args test/test_messages.py
"$ros/bin/colcon" test-result
