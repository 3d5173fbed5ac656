# Shorthand for dev.py, which also works where there is no make.
PYTHON ?= python3

.PHONY: demo test test-slow test-oldest lint
demo test test-slow test-oldest lint:
	$(PYTHON) dev.py $@
