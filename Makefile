PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
FLOORS := build/floors

.PHONY: demo test floors browser lint peers policy

demo: .venv/installed
	$(BIN)/fewlabel demo

# Linear algebra takes other paths on two threads, so the tests of the models run again on two.
test: browser
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
	OMP_NUM_THREADS=2 $(BIN)/pytest tests/models tests/learners tests/released

# The tests, or those in TESTS, with the lowest version of each dependency that pyproject.toml allows.
# torch alone is not tested at its floor: constraints.txt holds it, since its other builds are 3 GB each.
floors: $(FLOORS)/installed
	OMP_NUM_THREADS=1 $(FLOORS)/bin/pytest $(TESTS)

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
	$(PIP) cleanlab crowd-kit mapie ppi-python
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

$(FLOORS)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(FLOORS)
	$(FLOORS)/bin/pip install --quiet --no-compile --constraint constraints.txt torch uv
	$(FLOORS)/bin/uv pip compile pyproject.toml --extra dask --extra llm --constraint constraints.txt \
		--resolution lowest-direct --no-deps > $(FLOORS)/lowest.txt
	$(FLOORS)/bin/pip install --quiet --no-compile --constraint $(FLOORS)/lowest.txt --editable ".[dev]"
	touch $@
