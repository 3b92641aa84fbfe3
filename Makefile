PYTHON ?= python3
VENV ?= .venv
BENCH_VENV ?= .venv-bench
BIN := $(VENV)/bin

.PHONY: demo test lint wheel docs picture bench validate

demo: $(VENV)/.has-package
	test -f out/demo/analysis.toml || $(BIN)/pertinent example demo out/demo
	$(BIN)/pertinent run out/demo/analysis.toml -o out/demo

test: $(VENV)/.has-test
	$(BIN)/pytest -n 2

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds dist/, then runs the demo from the wheel's own files, away from the checkout.
wheel: $(VENV)/.has-dev
	rm -rf dist
	$(BIN)/python -m build --outdir dist . >/dev/null
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT \
	&& $(BIN)/python -m zipfile --extract dist/*.whl "$$scratch" && cd "$$scratch" \
	&& "$(abspath $(BIN))/python" -m pertinent example demo \
	&& "$(abspath $(BIN))/python" -m pertinent run demo --quiet && test -s demo/out/report.html

docs: $(VENV)/.has-package
	$(BIN)/python tools/references.py

picture: $(VENV)/.has-package
	$(BIN)/python tools/picture.py

# AREA=fitting runs one module of benchmarks/, and rewrites only its table.
bench: $(BENCH_VENV)/.has-peers
	$(BENCH_VENV)/bin/python -m benchmarks.runner speed $(AREA)

validate: $(BENCH_VENV)/.has-peers
	$(BENCH_VENV)/bin/python -m benchmarks.runner validation $(AREA)

$(VENV)/pyvenv.cfg $(BENCH_VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(@D)

PIP = $(@D)/bin/python -m pip install --quiet --disable-pip-version-check

$(VENV)/.has-package: pyproject.toml | $(VENV)/pyvenv.cfg
	$(PIP) -e .
	touch $@

$(VENV)/.has-test: pyproject.toml | $(VENV)/pyvenv.cfg
	$(PIP) -e ".[test]"
	touch $(VENV)/.has-package $@

$(VENV)/.has-dev: pyproject.toml | $(VENV)/pyvenv.cfg
	$(PIP) -e ".[dev]"
	touch $(VENV)/.has-package $(VENV)/.has-test $@

$(BENCH_VENV)/.has-peers: pyproject.toml benchmarks/peers.txt | $(BENCH_VENV)/pyvenv.cfg
	$(PIP) -e ".[test]" -r benchmarks/peers.txt
	touch $@
