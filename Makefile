PYTHON ?= python3
SIZE ?= auto
BIN := .venv/bin

.PHONY: demo test lint reproduce bench bench-gpu

demo: .venv/.earmark
	$(BIN)/earmark train

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce: .venv/.earmark
	$(if $(DATA),,$(error Name a corpus in DESED's layout: make reproduce DATA=path))
	$(BIN)/python benchmarks/reproduce.py "$(DATA)" --size $(SIZE) $(OVERRIDES)

bench: .venv/.bench
	$(BIN)/python benchmarks/everything.py

bench-gpu: .venv/.bench
	$(BIN)/python benchmarks/gpu.py $(if $(CORPORA),--corpora "$(CORPORA)")

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.earmark: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[$*]"
	touch $@
