PYTHON ?= python3
PROFILE ?= book
BIN := .venv/bin
SETUP := .venv/installed

.PHONY: book test lab bench setup clean

book: $(SETUP)
	@$(BIN)/ehrbook build --profile $(PROFILE)

test: $(SETUP)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lab: $(SETUP)
	$(BIN)/jupyter lab book $(LAB_OPTIONS)

bench: $(SETUP)
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks

setup: $(SETUP)

# The marker is written last, so an interrupted installation is done again.
$(SETUP): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ehrbook needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[test]"
	touch $@

clean:
	rm -rf _build
