VERSION := $(shell cat .python-version)
BIN := .venv/bin
TESTS := -m pytest --numprocesses 2 --dist loadfile
INSTALL := -m pip install --quiet --editable ".[train,dev]"

MISSING := Vedette needs Python $(VERSION). Install it, as with `uv python install $(VERSION)` or \
	`pyenv install $(VERSION)`, or give its path as PYTHON=...
python = "$(or $(shell PYTHON="$(PYTHON)" .ci/python),$(error $(MISSING)))"
# Debian and Ubuntu ship `venv` without pip unless root installs python3-venv; the system's pip can stand in.
new_venv = $(python) -m venv --clear $(1) || \
	{ $(python) -m venv --clear --without-pip $(1) && python3 -m pip --python $(1) install pip; }

.PHONY: test lint demo lock

test: .venv/.ready
	$(BIN)/python $(TESTS)

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

demo: .venv/.ready
	$(BIN)/vedette demo

# Installs the latest release of everything apart from .venv, and records the versions if the tests pass.
lock:
	$(call new_venv,build/lock)
	build/lock/bin/python $(INSTALL)
	build/lock/bin/python $(TESTS)
	build/lock/bin/python -m pip list --format freeze --exclude-editable --exclude pip >build/lock/versions
	{ echo '# The versions that passed the tests. `make lock` renews them.'; \
		sed 's/+.*//' build/lock/versions; } >constraints.txt
	rm -rf build/lock

# A .venv of another Python, or one whose Python or pip has gone, is made again.
USABLE := $(shell $(BIN)/python -c "import sys, pip; print('%d.%d' % sys.version_info[:2])" 2>/dev/null)
ifneq ($(USABLE),$(VERSION))
.PHONY: .venv/.ready
RENEW = $(call new_venv,.venv)
endif

.venv/.ready: pyproject.toml constraints.txt
	$(RENEW)
	$(BIN)/python $(INSTALL) --constraint constraints.txt
	touch $@
