PYTHON ?= python3
VENV := $(CURDIR)/.venv
# DVC runs each stage with the first `python` on the path.
IN_VENV := PATH="$(VENV)/bin:$$PATH"
INSTALL := .venv/bin/python -m pip install --constraint constraints.txt --editable
PYTEST := $(IN_VENV) OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

.PHONY: repro lint quick test

repro: .venv/installed
	$(IN_VENV) dvc repro

lint: .venv/dev-installed
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) lint-imports
	$(IN_VENV) mypy

quick: lint
	$(PYTEST) -m "not slow"

test: lint
	$(PYTEST)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[dev]"
	touch .venv/installed $@
