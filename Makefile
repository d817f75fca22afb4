PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint demo

test: .venv/.ready
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

demo: .venv/.ready
	$(BIN)/vedette demo

# Debian and Ubuntu ship `venv` without pip unless root installs python3-venv; the system's pip can stand in.
.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv || { $(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python .venv install pip; }
	$(BIN)/python -m pip install --quiet --editable ".[train,dev]"
	touch $@
