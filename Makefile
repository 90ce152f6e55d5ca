PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)-lowest
DRIVERS := postgresql,sqlserver,oracle
ALL := $(patsubst tests/benchmarks/bench_%.py,%,$(sort $(wildcard tests/benchmarks/bench_*.py)))
QUICK := update onnx import
LONG := live footprint kills soak
BENCHMARKS ?= $(QUICK) $(filter-out $(QUICK) $(LONG),$(ALL)) $(LONG)

.PHONY: install demo test test-lowest lint bench kit kiln-bundle

install: $(VENV)/.gateway

demo: $(VENV)/.gateway
	$(BIN)/plantgate demo $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

# A smoke test of the gateway and its drivers, in which each dependency has the lowest version that pyproject.toml allows.
test-lowest: $(VENV)/.dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install -q --python $(LOWEST) --compile-bytecode --resolution lowest-direct -e '.[$(DRIVERS)]'
	$(LOWEST)/bin/python -c 'import apprise, oracledb, psycopg, pymssql, sqlalchemy'
	$(BIN)/uv pip install -q --python $(LOWEST) aiosmtpd hypothesis openpyxl psutil pytest pytest-asyncio pytest-timeout
	$(LOWEST)/bin/pytest tests/deploy/test_machines.py -k sandbox $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/pip install -q -c constraints.txt -e '.[bench]'
	@failed=0; for name in $(BENCHMARKS); do \
		echo "== $$name"; $(BIN)/python -m tests.benchmarks.bench_$$name || failed=1; \
	done; exit $$failed

kit:
	deploy/build-kit.sh

kiln-bundle: $(VENV)/.dev
	$(BIN)/python -m exporter.demo_bundle agent/demo/kiln.bundle

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "plantgate needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.gateway: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	@touch $@ $(VENV)/.gateway
