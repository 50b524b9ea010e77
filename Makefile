PYTHON ?= python3
VENV := $(CURDIR)/.venv
# DVC runs each stage with the first `python` on the path.
IN_VENV := PATH="$(VENV)/bin:$$PATH"

.PHONY: repro test

repro: .venv/installed
	$(IN_VENV) dvc repro

test: .venv/installed
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) lint-imports
	$(IN_VENV) mypy
	$(IN_VENV) OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
