PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lowest packaging bench

demo: .venv/.installed
	$(BIN)/pytest --model-eval examples/digits

test: .venv/.installed-dev
	$(BIN)/pytest -n auto

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lowest:
	PYTHON=$(PYTHON) bash .ci/lowest -n auto

packaging:
	PYTHON=$(PYTHON) bash .ci/packaging

bench: .venv/.installed-dev
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks --headline

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@ .venv/.installed
