PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
PYTEST := $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal
READY := $(VENV)/.installed
TORCH := $(shell grep '^torch==' constraints.txt)

.PHONY: install demo test test-slow lint smoke baseline bench gpu board reproductions manual

install: $(READY)

# On Linux the default torch brings gigabytes of CUDA libraries, which only a GPU needs.
$(READY): setup.cfg setup.py constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "xbench needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(PIP) --no-deps '$(TORCH)+cpu' 2>/dev/null || \
		$(PIP) --no-deps '$(TORCH)+cpu' --index-url https://download.pytorch.org/whl/cpu; \
	fi
	$(PIP) --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/xbench run --task demo \
		--explainer aml-budget:steps=60,checks=2 --explainer ig:steps=16 --explainer attnlrp \
		--explainer attention --explainer ixg --explainer random

test: $(READY)
	$(PYTEST) -m "not (real_model or slow)"

test-slow: $(READY)
	$(PYTEST) -m "real_model or slow" --require-models

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

smoke: $(READY)
	bash .ci/smoke $(BIN)/python

baseline: $(READY)
	$(BIN)/python tests/test_regression.py

# Adds the folders in RESULTS, if any, to the published board, and rebuilds its tables and page.
board: $(READY)
	$(BIN)/python leaderboard/publish.py $(RESULTS)

# Rebuilds the studies' reports, and their verdicts in the manual, from the scores in studies/.
reproductions: $(READY)
	$(BIN)/python studies/publish.py

manual: $(READY)
	$(BIN)/mkdocs build --strict --quiet

PEERS ?= .peers

$(PEERS)/.installed: benchmarks/peers/install | $(READY)
	bash benchmarks/peers/install $(BIN)/python $(PEERS)
	touch $@

BENCHMARKS := against_ferret against_libraries generation engine_limit explaining \
	shap_error decompx_memory precision scaling

# About an hour and a half of processor time. Each uses one core, so `make -j2 bench` halves that.
# The last one times whole commands by the clock, and runs alone.
bench: $(BENCHMARKS:%=bench-%)
	$(BIN)/python benchmarks/overhead.py

bench-%: $(READY) $(PEERS)/.installed
	PEERS=$(PEERS) $(BIN)/python benchmarks/$*.py

# It needs no network. On a machine with an environment of its own: make gpu BIN=its/bin READY=
gpu: $(READY)
	HF_HUB_OFFLINE=1 $(BIN)/python -m pytest --quiet tests/test_devices.py
	HF_HUB_OFFLINE=1 PYTHONPATH=. $(BIN)/python benchmarks/gpu.py
