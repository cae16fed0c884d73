# Every target creates the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
DATA ?= ../shared/data

.PHONY: run test lint chaos bench bench-quality train docs types

run: .venv/base
	$(BIN)/duly serve

test: .venv/dev
	$(BIN)/pytest --numprocesses 2

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/dev
	bash -c '[ -n "$$DULY_TEST_POSTGRES_BIN" ] || source .ci/postgres; $(BIN)/python -m tests.chaos $(ARGS)'

bench: .venv/bench
	bash -c '[ -n "$$DULY_TEST_POSTGRES" ] || source .ci/postgres; $(BIN)/python -m benchmarks.speed $(ARGS)'

bench-quality: .venv/bench
	$(BIN)/python -m benchmarks.quality --data $(DATA) $(ARGS)

train: .venv/train
	$(BIN)/python -m training.judge.fit --data $(DATA)
	$(BIN)/python -m training.judge.export
	$(BIN)/python -m training.judge.calibrate
	$(BIN)/python -m training.reader.fit --data $(DATA)
	$(BIN)/python -m training.reader.export
	$(BIN)/python -m training.reader.calibrate
	$(BIN)/python -m training.relevance.fit --data $(DATA)

docs: .venv/base
	$(BIN)/python -m tools.reference

types: .venv/base
	mkdir -p clients/typescript/build
	$(BIN)/python -c 'import json, duly.server.openapi as o; print(json.dumps(o.document()))' > clients/typescript/build/openapi.json
	cd clients/typescript && npm run --silent generate

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Duly into .venv"
	$(INSTALL) --editable .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Duly and its test tools into .venv"
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/base

.venv/bench: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Duly and its peers into .venv"
	$(INSTALL) --editable '.[bench]'
	@touch $@ .venv/base

.venv/train: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Duly and PyTorch into .venv"
	$(INSTALL) --editable '.[train]'
	@touch $@ .venv/base
