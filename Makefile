# Each target first makes a virtual environment and installs the package in it.
PYTHON ?= python3
VENV ?= .venv
# The CuPy that suits the GPU's driver: cuda12, cuda13, or none without a GPU.
CUDA ?= $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \(1[23]\).*/cuda\1/p')
# Further requirements for development, such as torch==2.13.0.
PINS ?=
# Passed on to the target's command.
ARGS ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --editable
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(wildcard kernels/*/*.cpp)
USER_INSTALL := $(VENV)/installed-for-use$(CUDA)
DEV_INSTALL := $(VENV)/installed-for-development$(CUDA)

.PHONY: demo test test-install lint bench model

demo: $(USER_INSTALL)
	$(BIN)/writerid-fast demo $(ARGS)

test: $(DEV_INSTALL)
	$(BIN)/pytest $(ARGS)

test-install: $(DEV_INSTALL)
	$(BIN)/pytest -m install $(ARGS)

# mypy cannot follow kernels/ to writerid_fast/kernels/, so it checks a copy laid out as installed.
lint: $(DEV_INSTALL)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	rm -rf build/types && mkdir -p build/types
	cp -Rp writerid_fast benchmarks build/types && cp -Rp kernels build/types/writerid_fast
	cd build/types && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml writerid_fast benchmarks

bench: $(DEV_INSTALL)
	$(BIN)/python -m benchmarks $(ARGS)

# Trains the bundled model anew on the pages in WRITERID_FAST_DATA, and prints its card's table.
model: $(DEV_INSTALL)
	$(BIN)/python -m benchmarks.model_card --rebuild $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(USER_INSTALL): $(BUILD_INPUTS) | $(BIN)/pip
	$(INSTALL) ".$(CUDA:%=[%])"
	touch $@

$(DEV_INSTALL): $(BUILD_INPUTS) | $(BIN)/pip
	$(INSTALL) ".[$(or $(CUDA),nvrtc),dev]" $(PINS)
	touch $@
