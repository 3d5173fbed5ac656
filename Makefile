PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint

demo: .venv/demo.installed
	$(BIN)/optuna-swarm demo

test: .venv/dev.installed
	$(BIN)/pytest -n 2 -m "not slow"

test-slow: .venv/dev.installed
	$(BIN)/pytest -n 2 -m slow --nbmake tests notebooks

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
