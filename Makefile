# Each target builds the environment that it needs, in .venv, from the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NODE_SERVICE := examples/node-service
# The tests start many processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint turns drill bench binary generated screenshot

demo: .venv/.runtime
	$(BIN)/meerkatctl demo $(if $(FOR),--for $(FOR))

test: .venv/.dev .venv/.generator $(if $(shell command -v npm),$(NODE_SERVICE)/node_modules/.installed)
	$(BIN)/python -m pytest --numprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The long form of the test that every turn is accounted for: SEEDS stories on each database, from SEED on.
turns: .venv/.dev
	TURNS_SEEDS=$(or $(SEEDS),200) TURNS_FIRST_SEED=$(or $(SEED),1) $(BIN)/python -m pytest --numprocesses 3 \
		tests/integration/turns/test_every_turn.py

drill: .venv/.dev
	$(BIN)/python -m tests.drill --turns 100000 --faults 100 $(if $(SEED),--seed $(SEED))

# SLOW=1 adds the slow benchmarks. ONLY names some, as in: make bench ONLY="burst lateness"
bench: .venv/.dev
	$(INSTALL) --editable '.[peers]'
	if command -v npm >/dev/null; then npm install --silent --no-package-lock --prefix benchmarks/node; fi
	$(BIN)/python -m benchmarks $(if $(SLOW),--slow) $(ONLY)

binary: .venv/.runtime
	$(INSTALL) --editable '.[binary]'
	rm -rf build/wheels
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --constraint constraints.txt --wheel-dir build/wheels .
	$(BIN)/pex --pre-resolved-dists build/wheels meerkatctl \
		--script meerkatctl --venv --sh-boot --output-file dist/meerkatctl

# Rewrites the files that are made from the code. A test fails when they are out of date.
generated: .venv/.dev
	$(BIN)/python -m tests.support.generated

screenshot: .venv/.dev
	$(BIN)/python -m tests.support.scene docs/dashboard.svg

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.runtime

# openapi-python-client needs an older httpx than the project does, so the tests run it from an environment of its own.
.venv/.generator: tests/generator-versions.txt | $(BIN)/python
	$(PYTHON) -m venv .venv/generator
	.venv/generator/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

$(NODE_SERVICE)/node_modules/.installed: $(NODE_SERVICE)/package.json
	npm install --loglevel error --no-audit --no-fund --no-package-lock --include dev --prefix $(NODE_SERVICE)
	@touch $@
