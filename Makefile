PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-pretrained lint install

demo: install
	$(BIN)/blackrange demo

test: .venv/.dev
	$(BIN)/pytest

# These download models.
test-pretrained: .venv/.dev
	$(BIN)/pytest -m pretrained

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.all

.venv/.all .venv/.dev: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
