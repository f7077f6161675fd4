PYTHON ?= python3
SIZE ?= auto
SEEDS ?= 1
BIN := .venv/bin

.PHONY: demo test lint slurm reproduce accuracy bench bench-gpu

demo: .venv/.earmark
	$(BIN)/earmark train

test: .venv/.dev
	OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=loadfile

# Not part of CI: it needs root, and Debian's slurm-wlm and munge.
slurm: .venv/.dev
	tests/slurm/cluster.sh $(BIN)/pytest tests/slurm

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce: .venv/.earmark
	$(if $(DATA),,$(error Name a corpus in DESED's layout: make reproduce DATA=path))
	$(BIN)/python benchmarks/reproduce.py "$(DATA)" --size $(SIZE) $(OVERRIDES) $(if $(ROWS),--rows $(ROWS))

# SIZE=quick takes a fraction of the steps, and TEST=1 scores a finished recipe on the test parts.
accuracy: .venv/.earmark
	$(if $(CORPORA),,$(error Name the folders of corpora: make accuracy CORPORA="path path"))
	$(BIN)/python benchmarks/accuracy.py $(CORPORA) --seeds $(SEEDS) $(if $(filter quick,$(SIZE)),--quick) \
		$(if $(TEST),--test) $(if $(OVERRIDES),--set $(OVERRIDES))

# DAS is the Python of an environment with DAS, and SONG the corpus on which it is compared.
bench: .venv/.bench
	$(foreach part,runs calls inputs training detection scoring,$(BIN)/python benchmarks/$(part).py &&) true
	$(if $(RUN),$(BIN)/python benchmarks/live.py "$(RUN)")
	$(if $(CORPORA),$(BIN)/python benchmarks/forest.py "$(CORPORA)/office")
	$(if $(DAS),$(BIN)/python benchmarks/beside_das.py "$(DAS)" "$(SONG)")

# Needs no peer, so it also runs where only Earmark's own dependencies are at hand.
bench-gpu: .venv/.earmark
	$(if $(CORPORA),,$(error Name the folder of corpora: make bench-gpu CORPORA=path))
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/forest.py "$(CORPORA)/office" --device cuda
	$(BIN)/python benchmarks/accuracy.py "$(CORPORA)" --test --seeds $(SEEDS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.earmark: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[$*]"
	touch $@
