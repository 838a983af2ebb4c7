PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test browser lint peers policy

demo: .venv/installed
	$(BIN)/fewlabel demo

# Linear algebra takes other paths on two threads, so the tests of the models run again on two.
test: browser
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
	OMP_NUM_THREADS=2 $(BIN)/pytest tests/models tests/learners tests/released

# For the page's tests, which skip if there is none. FEWLABEL_CHROMIUM names one that is not on PATH.
browser: .venv/installed
	@test -n "$(FEWLABEL_CHROMIUM)" || command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(BIN)/playwright install --only-shell chromium || echo "No Chromium could be installed."

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What benchmarks/ compares with. easyfsl would otherwise pull in torchvision.
peers: .venv/installed
	$(PIP) higher scikit-activeml sentence-transformers setfit statsmodels
	$(PIP) --no-deps easyfsl

# The weights behind `auto`. docs/figures.md says what FEWLABEL_DATA holds.
policy: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/ship_policy.py

# torch goes first, so that nothing else chooses its build.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) torch
	$(PIP) --editable ".[dev]"
	touch $@
