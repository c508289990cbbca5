# Needs only Python 3.11 to 3.13 and make. Example: make run CORES=8 ARGS="--config preset=models-fair"
PYTHON ?= python3
CORES ?= all
ARGS ?=
NEWEST ?= python3.13

BIN := .venv/bin
UV := .tools/bin/uv
# On Linux the package xgboost brings hundreds of megabytes of GPU code, so its CPU build stands in for it.
ifeq ($(shell uname),Linux)
CPU_BUILD := --group cpu $(addprefix --no-install-package ,xgboost nvidia-nccl-cu12 nvidia-nccl-cu13)
endif
LOCKED := $(UV) sync --quiet --frozen --compile-bytecode $(CPU_BUILD)
# --inexact leaves alone what you installed yourself, such as a plug-in's libraries.
SYNC := $(LOCKED) --inexact --python .tools/bin/python
# Named by this folder, so that a project that has moved is set up again.
SYNCED := .venv/.synced-$(firstword $(shell pwd | cksum))

.PHONY: run setup setup-slurm test test-newest test-slow lint bench

run: setup
	$(BIN)/snakemake --cores $(CORES) $(ARGS)

setup: $(SYNCED)

setup-slurm: setup
	$(SYNC) --extra slurm

test: setup
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup $(ARGS)

# The lock gives newer Pythons newer libraries.
test-newest: $(UV)
	UV_PROJECT_ENVIRONMENT=.venv-newest $(LOCKED) --python $(NEWEST)
	.venv-newest/bin/pytest -n auto --maxprocesses 4 --dist loadgroup $(ARGS)

# Whole studies, fresh installs and a real SLURM. Each test skips where what it needs is absent.
test-slow: setup
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup -m slow $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow

# The arena's peers have an environment of their own.
bench: setup
ifneq ($(firstword $(ARGS)),arena)
	$(SYNC) --group bench
	$(BIN)/python -c "import torch" 2>/dev/null || \
		.tools/bin/python -m pip --python $(BIN)/python install --quiet torch==2.13.0
endif
	PYTHONPATH=scripts $(BIN)/python -m bench $(ARGS)

$(SYNCED): uv.lock pyproject.toml $(UV)
	test -d .venv || $(UV) venv --quiet --relocatable --python .tools/bin/python
	$(SYNC)
	$(BIN)/python -m compileall -q scripts/fairtrial
	rm -f .venv/.synced-*
	touch $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv
