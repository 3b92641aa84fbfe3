PYTHON ?= python3
VENV ?= .venv
BENCH_VENV ?= .venv-bench
BIN := $(VENV)/bin

.PHONY: demo test lint docs picture bench validate

demo: $(VENV)/.has-package
	rm -rf out/demo
	$(BIN)/pertinent example demo out/demo
	$(BIN)/pertinent run out/demo/analysis.toml -o out/demo

test: $(VENV)/.has-test
	$(BIN)/pytest -n 2

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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
