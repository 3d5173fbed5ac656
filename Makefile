PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-oldest lint

demo: .venv/demo.installed
	$(BIN)/optuna-swarm demo

test: .venv/dev.installed
	$(BIN)/pytest -n 2 -m "not slow"

test-slow: .venv/dev.installed
	$(BIN)/pytest -n 2 -m slow --nbmake tests notebooks

# The samplers from a wheel, on the oldest Optuna that pyproject.toml admits.
test-oldest: .venv/dev.installed
	rm -rf dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	$(BIN)/python -m pip install --quiet --no-deps --target dist/site dist/*.whl "optuna==5.0.0"
	PYTHONPATH=dist/site $(BIN)/pytest -n 2 -o pythonpath="dist/site ." tests/samplers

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
