PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup test lint demo thesis tracks cards baselines benchmark

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: setup
	$(BIN)/python agents/demo.py

thesis: setup
	$(BIN)/python -m baselines.thesis.run

tracks: setup
	$(BIN)/python -m baselines.untuned.ga
	$(BIN)/python -m baselines.untuned.dsm
	$(BIN)/python -m baselines.leaderboard.ladders

cards: setup
	$(BIN)/python -m baselines.generalist.trials
	$(BIN)/python -m baselines.cards.generalist
	$(BIN)/python -m baselines.cards.specialists
	$(BIN)/python -m baselines.cards.exact
	$(BIN)/python -m baselines.cards.trackers
	$(BIN)/python -m baselines.cloning

baselines: thesis
	$(BIN)/python -m baselines.leaderboard.ship
	$(BIN)/python -m baselines.dsm.run
	$(BIN)/python -m baselines.oll.run
	$(BIN)/python -m baselines.methods.run
	$(MAKE) tracks cards

# The peers stay out of .venv, since DACBench pins other versions of our dependencies.
build/peers: | setup
	$(BIN)/python -m pip install --quiet --no-deps --target $@ \
		dacbench==0.5.6 configspace more-itertools imageio deap

benchmark: setup build/peers
	PYTHONPATH=build/peers $(BIN)/python -m benchmarks.run
