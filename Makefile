PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint peers

demo: .venv/installed
	$(BIN)/fewlabel demo

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What benchmarks/ compares with. easyfsl would otherwise pull in torchvision.
peers: .venv/installed
	$(PIP) higher statsmodels
	$(PIP) --no-deps easyfsl

# torch goes first, so that nothing else chooses its build.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) torch
	$(PIP) --editable ".[dev]"
	touch $@
