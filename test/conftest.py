import os
from importlib.util import find_spec
from pathlib import Path

import pytest

# Without ROS, everything else can still be tested. CI must run these too.
if find_spec("rclpy") is None and not os.environ.get("CI"):
    collect_ignore_glob = ["test_node_*.py", "test_messages.py", "test_demo.py"]


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which lie beside the checkout."""
    path = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not path.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the public data is not at {path}")
    return path


@pytest.fixture(scope="session")
def detector():
    """The shipped model with its default settings."""
    from exnet_ros import Detector

    return Detector.load()
