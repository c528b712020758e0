# Each target makes its own virtual environment, so there is nothing to set up first.
PYTHON ?= python3
DEMO := .venv-demo
DEV := .venv
KERNELS := setup.py $(wildcard engines/kernels/*.py engines/kernels/*.pxd engines/kernels/*.h)

.PHONY: demo test lint

demo: $(DEMO)/installed
	mkdir -p build
	$(DEMO)/bin/pgmio learn samples/penguins.csv --out build/penguins.json
	$(DEMO)/bin/pgmio infer build/penguins.json --query "species | island=Dream, bill_length_mm=47.5"

test: $(DEV)/kernels
	$(DEV)/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(DEV)/linters
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

$(DEMO)/installed: pyproject.toml $(KERNELS)
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(DEV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[test]"
	touch $@

$(DEV)/kernels: $(KERNELS) | $(DEV)/installed
	$(DEV)/bin/python setup.py --quiet build_ext --inplace
	touch $@

$(DEV)/linters: $(DEV)/installed
	$(DEV)/bin/python -m pip install --quiet --disable-pip-version-check --upgrade "pip>=25.1"
	$(DEV)/bin/python -m pip install --quiet --disable-pip-version-check --group lint
	touch $@
