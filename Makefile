PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# Tests start hundreds of interpreters, which should not each compile what they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo lint programs test test-long benchmark

install: .venv/development

demo: .venv/runtime
	$(BIN)/medalist demo --port $(PORT)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Everything on SQLite and on whole sites, then the site's tests again on PostgreSQL with Redis.
test:
	$(MAKE) --jobs=2 lint programs
	$(BIN)/pytest -n 2 --dist loadfile
	$(BIN)/python -m tests.support.servers $(BIN)/pytest -n 2 -m "not long and not once" tests/site

programs: .venv/runtime
	tests/install-programs.sh

test-long: install
	tests/install-programs.sh --long
	$(BIN)/pytest -n 2 -m long

benchmark: install
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks.segmentation
	$(BIN)/python -m benchmarks.site
	$(BIN)/python -m benchmarks.entering
	$(BIN)/python -m benchmarks.texts

.venv/runtime: requirements.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

# Compiling all of torch would take longer than compiling what is used.
.venv/development: requirements-dev.txt requirements-models.txt .venv/runtime
	$(BIN)/pip install --quiet --no-compile -r requirements-dev.txt -r requirements-models.txt
	touch $@
