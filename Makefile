PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# Tests start hundreds of interpreters, which should not each compile what they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo serve-demo lint programs check quick-tests compiled-tests test test-long docs drills benchmark

install: .venv/development .venv/kernels

# The site starts at once. Its image tasks wait for torch.
demo: .venv/runtime
	$(MAKE) --jobs=2 --no-print-directory serve-demo .venv/models

serve-demo:
	MEDALIST_DEMO_AWAITS=$(CURDIR)/.venv/models $(BIN)/medalist demo --port $(PORT)

# torch-fidelity installs a package named `tests`. With `python -m`, ours comes first.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports --no-logo

# The quick tier, on SQLite. It leaves out the slow tests, the built-in kinds' tests through the site, and the tests
# that need a browser, a whole running site, the sandbox, a model or a generated study.
check: programs
	$(MAKE) --jobs=2 --output-sync --no-print-directory lint quick-tests

quick-tests: install
	MEDALIST_TEST_TIER=quick $(BIN)/pytest -n 2 --dist worksteal -rfE -m 'not long and not slow' \
		--ignore tests/system --ignore tests/site/kinds --ignore tests/site/algorithms \
		--ignore tests/evaluation/sandbox

# Everything with PostgreSQL and Redis, then again on SQLite what depends on the database's locks.
# A third process uses the cores while a test waits for a site or a sandbox.
test:
	$(MAKE) --jobs=3 lint programs compiled-tests
	$(BIN)/python -m tests.support.servers $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder
	$(BIN)/pytest -n 2 -m 'commits and not long' tests/site/submissions tests/site/protocols

# Otherwise each of the test processes would compile the same modules at the same time.
compiled-tests: install
	$(BIN)/pytest --collect-only -qqq --no-header >/dev/null

programs: .venv/runtime
	tests/install-programs.sh

test-long: install
	tests/install-programs.sh --long
	$(BIN)/pytest -n 2 -m long
	$(BIN)/python -m tests.support.servers $(BIN)/pytest -n 2 --commit -m 'long or not long' tests/site
	$(BIN)/pytest -n 2 tests/site

# The manual, as static pages in site/. A broken link or anchor fails the build.
docs: .venv/docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

drills: install programs
	$(BIN)/python -m benchmarks.drills

benchmark: install
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/pip install --quiet --no-deps picai_eval==1.4.13
	$(BIN)/python -m benchmarks.segmentation
	$(BIN)/python -m benchmarks.segmentation_limits
	$(BIN)/python -m benchmarks.segmentation_start
	$(BIN)/python -m benchmarks.segmentation_metrics
	$(BIN)/python -m benchmarks.classification
	$(BIN)/python -m benchmarks.detection
	$(BIN)/python -m benchmarks.reconstruction
	$(BIN)/python -m benchmarks.sandbox
	$(BIN)/python -m benchmarks.algorithms
	$(BIN)/python -m benchmarks.site
	$(BIN)/python -m benchmarks.serving
	$(BIN)/python -m benchmarks.status
	$(BIN)/python -m benchmarks.statistics_job
	$(BIN)/python -m benchmarks.exports
	$(BIN)/python -m benchmarks.refusals
	$(BIN)/python -m benchmarks.participating
	$(BIN)/python -m benchmarks.client_size
	$(BIN)/python -m benchmarks.demo
	$(BIN)/python -m benchmarks.questions
	$(BIN)/python -m benchmarks.judge
	$(BIN)/python -m benchmarks.synthesis
	$(BIN)/python -m benchmarks.viewer
	$(BIN)/python -m benchmarks.ranking
	$(BIN)/python -m benchmarks.leaderboards
	$(BIN)/python -m tests.support.servers $(BIN)/python -m benchmarks.leaderboards

# Compiling all of each package would take longer than compiling what is used.
.venv/runtime: requirements.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -r requirements.txt
	touch $@

.venv/models: requirements-models.txt .venv/runtime
	nice $(BIN)/pip install --quiet --no-compile -r requirements-models.txt
	touch $@

# Otherwise the first segmentation score would wait for Numba.
.venv/kernels: .venv/development $(wildcard evaluation/segmentation/volumes/*.py evaluation/segmentation/metrics/*.py)
	$(BIN)/python -m challenge.cli.precompile
	touch $@

.venv/docs: requirements-docs.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -r requirements-docs.txt
	touch $@

.venv/development: requirements-dev.txt requirements-models.txt requirements-programs.txt .venv/runtime
	$(BIN)/pip install --quiet --no-compile -r requirements-dev.txt -r requirements-models.txt \
		-r requirements-programs.txt
	touch .venv/models $@
