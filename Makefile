PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint envs/requirements.txt
PYTEST := OMP_NUM_THREADS=1 CUDA_VISIBLE_DEVICES= $(BIN)/pytest --numprocesses 2 --dist worksteal --ignore tests/gpu
BENCHMARKS := readouts training limit nudge scratch requests data aggregation

.PHONY: run test test-full test-gpu lint bench

run: $(VENV)/.run
	$(BIN)/snakemake all

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/mypy

test: lint test-gpu
	$(PYTEST)

test-full: lint test-gpu
	$(PYTEST) -m ""

# On all visible GPUs. Without one, the CPU takes the same code path.
test-gpu: $(VENV)/.test
	$(BIN)/pytest -s tests/gpu

bench: $(VENV)/.bench
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

$(VENV)/.run: envs/requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(VENV)/.test: envs/requirements-test.txt $(VENV)/.run
	$(PIP) --requirement $<
	touch $@

$(VENV)/.bench: envs/requirements-bench.txt $(VENV)/.run
	$(PIP) --requirement $<
	touch $@
