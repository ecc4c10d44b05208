PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(if $(filter Windows_NT,$(OS)),py -,python)$(PYTHON_VERSION)
ANY_PYTHON ?= $(if $(filter Windows_NT,$(OS)),py,python3)
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
VENV ?= .venv
BIN := $(VENV)/$(SCRIPTS)
PLATFORM ?= windows
# In the order of collection, the workers finish together, on the short doctests.
PYTEST := -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-windows lint plugin bundle

demo: $(VENV)/.core
	$(BIN)/hsgeo demo --overwrite

test: $(VENV)/.development
	$(BIN)/python $(PYTEST) $(TESTS)

test-windows: $(VENV)/.bundle
	PATH="$(abspath $(BIN)):$$PATH" tools/wine-python $(PYTEST) -p no:cacheprovider $(TESTS)

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

plugin: $(VENV)/.core
	$(BIN)/python tools/build_plugin.py dist --repository "$(REPOSITORY)" --email "$(CONTACT)"

bundle: $(VENV)/.bundle
	$(BIN)/python tools/build_bundle.py $(PLATFORM) $(OPTIONS)

# If the required Python is not installed, uv downloads it.
$(VENV)/pyvenv.cfg:
	if $(PYTHON) --version 2>/dev/null; then \
		$(PYTHON) -m venv $(VENV); \
	else \
		$(ANY_PYTHON) -m venv $(VENV)/uv && \
		$(VENV)/uv/$(SCRIPTS)/python -m pip install --quiet uv && \
		$(VENV)/uv/$(SCRIPTS)/uv venv --seed --allow-existing --python $(PYTHON_VERSION) $(VENV); \
	fi

$(VENV)/.core: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.bundle: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[bundle]"
	touch $@

$(VENV)/.development: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[deep,test,lint]"
	touch $@ $(VENV)/.bundle $(VENV)/.core
