PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
NEWER = $(VENV)/3.13
LOWEST = $(VENV)/lowest
PARALLEL ?= --numprocesses auto --maxprocesses 8 --dist loadfile
# The tests that lean most on zarr, xarray, NumPy and pandas, whose newest releases need a newer Python.
NEWER_TESTS = tests/test_contract.py tests/api/test_direct.py tests/model tests/engine/test_ingest.py tests/engine/test_run.py \
	tests/reporting/test_export.py $(patsubst %,tests/store/test_%.py,cohort_view formats guarantees results_view upkeep)

.PHONY: demo test test-3.13 test-lowest lint validate bench workers docs

demo: $(VENV)/.base
	$(BIN)/cyclicdask demo

# The tests start many processes, which would each compile the package where Python is told not to keep bytecode.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q cyclicdask
	CYCLICDASK_OTHER_PYTHON=$(abspath $(wildcard $(NEWER)/bin/python)) $(BIN)/pytest $(PARALLEL)

test-3.13: $(NEWER)/.test
	$(NEWER)/bin/pytest $(PARALLEL) $(NEWER_TESTS)

test-lowest: $(LOWEST)/.test
	$(LOWEST)/bin/pytest $(PARALLEL) tests/readers --ignore tests/readers/test_real_recordings.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate: $(VENV)/.dev
	$(BIN)/python -m validation $(ONLY)

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(ONLY)

workers: $(VENV)/.bench
	$(BIN)/python benchmarks/workers.py $(ONLY)

docs: $(VENV)/.base
	$(BIN)/python docs/generate.py
	$(BIN)/python docs/figure.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(NEWER)/bin/python: | $(BIN)/python
	micromamba create --yes --quiet --prefix $(abspath $(NEWER)) --channel conda-forge python=3.13 pip

$(NEWER)/.test: pyproject.toml | $(NEWER)/bin/python
	$(NEWER)/bin/python -m pip install --quiet --editable '.[test]'
	touch $@

# Each dependency is held at the lowest version that pyproject.toml allows. The tests' own tools fit in around them.
$(LOWEST)/.test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct \
		--extra c3d --extra eeg --extra s3 pyproject.toml > $(LOWEST)/versions.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(LOWEST) --requirements $(LOWEST)/versions.txt --editable . \
		eeglabio hdf5storage hypothesis nilearn pybv pytest pytest-xdist
	touch $@

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
