PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test test-quick lint generate bench

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
	touch $@

run: install
	$(BIN)/headrace up $(if $(PORT),--port $(PORT))

test: install
	$(BIN)/pytest
	TEST_DATABASE=postgresql $(BIN)/pytest

test-quick: install
	$(BIN)/pytest -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: install
	cd console/api && PATH="$(CURDIR)/$(BIN):$$PATH" buf generate

bench: install
	$(BIN)/python -m benchmarks.latency
	$(BIN)/python -m benchmarks.schedules --production
	$(BIN)/python -m benchmarks.backfills
	$(BIN)/python -m benchmarks.faults
