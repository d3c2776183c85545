PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-browser test-slurm lint bench

demo: $(BIN)/tigermatch
	$(BIN)/tigermatch demo

test: .venv/dev
	$(BIN)/python -m compileall -q tigermatch  # many tests start a process
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-slow: .venv/dev
	$(BIN)/pytest -m slow --numprocesses 2 --dist loadfile

# Needs Chromium on the PATH.
test-browser: .venv/dev
	$(BIN)/pytest -m browser --numprocesses 2 tests/ui

# Needs root, and the packages that .ci/run installs.
test-slurm: .venv/dev
	cluster/one-machine-slurm $(BIN)/pytest tests/cli/test_on_slurm.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python jobs/sweep_speed.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/tigermatch: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/dev .venv/bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(@F)]"
	@touch $@
