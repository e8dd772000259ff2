PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: install run test test-quick lint generate bench

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q console pipelines runs holds
	touch $@

run: install
	$(BIN)/headrace up $(if $(PORT),--port $(PORT))

test: install
	$(PYTEST)
	TEST_DATABASE=postgresql $(PYTEST)

test-quick: install
	$(PYTEST) -m "not slow" -k "not ducklake" tests/pipelines/spec tests/pipelines/contract \
		tests/pipelines/plane/test_committing.py tests/holds/test_holds.py \
		tests/runs/test_starting.py tests/runs/test_progress.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: install
	cd console/api && PATH="$(CURDIR)/$(BIN):$$PATH" buf generate

BENCHMARKS := peers latency 'latency --production --runs 20' data_plane loads streams builder console \
	'console --production' 'schedules --production' backfills faults endurance

# Each one runs, whatever an earlier one missed.
bench: install
	@missed=0; for each in $(BENCHMARKS); do \
		echo "== $$each"; $(BIN)/python -m benchmarks.$$each || missed=1; \
	done; exit $$missed
