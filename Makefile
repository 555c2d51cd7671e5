# make demo [INPUT=video, folder or bag]   run the node on frames and leave a video in out/
# make test                                lint, type-check and test
# make env                                 build .venv, which both of those do by themselves

PYTHON ?= python3
VENV := .venv
OLDEST := .venv-oldest
PIP := $(VENV)/bin/python -m pip install --quiet
# Set TORCH to another requirement, or add pip options, to choose the build that the training tests use.
TORCH ?= torch==2.13.0
# An installed ROS is built against the NumPy that came with it.
KEEP_NUMPY = $(if $(ROS_DISTRO),numpy==$(shell $(PYTHON) -c "import numpy; print(numpy.__version__)"))

# ROS's own pytest plugins are not needed, and fail with a newer pytest than the distribution's.
export PYTEST_DISABLE_PLUGIN_AUTOLOAD := 1
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
# The path reaches the demo through the environment, so neither make nor the shell reads it as code.
unexport INPUT
demo: export EXNET_DEMO_INPUT := $(value INPUT)

.PHONY: demo env test test-env lint test-oldest test-install

demo: env
	$(VENV)/bin/python -m exnet_ros.demo $${EXNET_DEMO_INPUT:+-- "$$EXNET_DEMO_INPUT"}

env: $(VENV)/.env-done

test: lint
	$(VENV)/bin/python -m pytest

lint: test-env
	$(VENV)/bin/python -m ruff check .
	$(VENV)/bin/python -m ruff format --check .
	$(VENV)/bin/python -m mypy exnet_ros

test-env: $(VENV)/.test-done

# The versions that Ubuntu 24.04, and so ROS 2 Jazzy, ships.
test-oldest: $(OLDEST)/.done
	$(OLDEST)/bin/python -m pytest $(patsubst %,test/test_%.py,decoding detector camera pose overlay)

# Builds the last commit both ways, and runs it outside the checkout, where there is no ROS and no torch.
test-install: $(OLDEST)/.done test-env
	tools/check_install.sh $(OLDEST) $(VENV)

$(VENV)/.ros-done: tools/ros-wheels.txt exnet_ros/ros/vision_msgs_schema.py
ifdef ROS_DISTRO
	@$(PYTHON) -c "import rclpy, vision_msgs" || { echo "apt install ros-$(ROS_DISTRO)-vision-msgs"; exit 1; }
	$(PYTHON) -m venv --system-site-packages $(VENV)
else
	$(PYTHON) -m venv $(VENV)
	$(PIP) --requirement tools/ros-wheels.txt
	PYTHONPATH=. $(VENV)/bin/python tools/generate_vision_msgs.py
endif
	@touch $@

$(VENV)/.env-done: setup.py $(VENV)/.ros-done
	$(PIP) --editable . $(KEEP_NUMPY)
	@touch $@

$(VENV)/.test-done: $(VENV)/.env-done
	$(PIP) $(TORCH)
	$(PIP) --editable ".[dev,train,dask]" $(KEEP_NUMPY)
	$(VENV)/bin/python -c "from exnet_ros.learn.network import pretrained; pretrained.imagenet_classifier()"
	@touch $@

$(OLDEST)/.done: setup.py
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet --editable ".[test]" hypothesis \
		"numpy==1.26.*" "opencv-python-headless==4.6.*"
	@touch $@
