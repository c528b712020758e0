# Each target makes its own virtual environment, so there is nothing to set up first.
PYTHON ?= python3
DEMO := .venv-demo
DEV := .venv

.PHONY: demo test lint

demo: $(DEMO)/installed
	mkdir -p build
	$(DEMO)/bin/pgmio learn samples/penguins.csv --out build/penguins.json
	$(DEMO)/bin/pgmio infer build/penguins.json --query "species | island=Dream, bill_length_mm=47.5"

test: $(DEV)/installed
	$(DEV)/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(DEV)/linters
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

$(DEMO)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(DEV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[test]"
	touch $@

$(DEV)/linters: $(DEV)/installed
	$(DEV)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[lint]"
	touch $@
