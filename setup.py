from pathlib import Path

from setuptools import find_packages, setup

NAME = "exnet_ros"

setup(
    name=NAME,
    version="0.1.0",
    description="A CPU detector of road users for ROS 2, with headings, 3D poses and explanations",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={f"{NAME}.model": ["*.model"], f"{NAME}.render": ["templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *(
            (f"share/{NAME}/{folder}", sorted(str(path) for path in Path(folder).glob("*.*")))
            for folder in ("launch", "config")
        ),
    ],
    install_requires=[
        "jinja2>=3.1",
        "backports.zstd; python_version < '3.14'",
        "lz4",
        "ml_dtypes<0.6",  # onnx imports it, and 0.7 takes 0.7 s to load
        "numba>=0.59",
        "numpy>=1.26",
        "onnx>=1.16",
        "onnxruntime>=1.18",
        "opencv-python-headless>=4.6",
        "pillow>=10",
        "pyyaml>=6",
        "rosbags>=0.11.11",
        "scipy>=1.11",
        "tqdm>=4.66",
    ],
    extras_require={
        "train": ["torch>=2.4", "huggingface_hub", "safetensors"],
        "dask": ["dask[distributed]"],
        "dev": [
            "colcon-core",
            "colcon-ros",
            "hypothesis",
            "matplotlib",
            "motmetrics",
            "mypy",
            "psutil",
            "pytest",
            "ruff",
            "types-PyYAML",
        ],
        "test": ["pytest"],  # colcon picks its test runner from this
    },
    entry_points={
        "console_scripts": [f"exnet = {NAME}.cli.main:main", f"detector = {NAME}.cli.node:main"],
    },
)
