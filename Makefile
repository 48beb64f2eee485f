# Each target sets up what it needs, in one of two environments:
#   .venv        the compiled build, installed from a wheel and rebuilt when the source changes
#   .venv-plain  the checkout itself, for a quick edit loop
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell python$(PYTHON_VERSION) -c '' 2>/dev/null && echo python$(PYTHON_VERSION) || echo python3)
COMMA := ,
COMPILED := .venv/bin
PLAIN := .venv-plain/bin
SOURCE := oneshot_launcher.py $(shell find ir analysis service examples -type f -not -path '*/__pycache__/*' -not -path '*/node_modules/*')

# Never import from the current directory, where the source would hide the compiled modules.
export PYTHONSAFEPATH := 1

.PHONY: serve test test-plain lint format grammar fuzz bench load-test install-test clean

serve: .venv/installed
	$(COMPILED)/oneshot serve $(ARGS)

test: .venv/test-tools
	ONESHOT_TEST_INSTALLED=1 $(COMPILED)/pytest -n auto --dist loadfile $(ARGS)

test-plain: .venv-plain/installed
	$(PLAIN)/pytest -n auto --dist loadfile $(ARGS)

lint: .venv-plain/installed
	$(PLAIN)/ruff check
	$(PLAIN)/ruff format --check
	$(PLAIN)/mypy
	$(PLAIN)/lint-imports

format: .venv-plain/installed
	$(PLAIN)/ruff check --fix-only
	$(PLAIN)/ruff format

# After a change to a .lark file.
grammar: .venv-plain/installed
	$(PLAIN)/python -m ir.syntax.generate_tables

bench: .venv/test-tools .venv-llvm24/installed
	$(COMPILED)/pip install --quiet --group bench
	PATH="$(CURDIR)/.venv-llvm24/tools:$$PATH" PYTHONPATH=tests $(COMPILED)/python tests/scripts/bench/run.py $(ARGS)

fuzz: .venv/test-tools
	PYTHONPATH=tests $(COMPILED)/python -m generators $(ARGS)

load-test: .venv/test-tools
	PYTHONPATH=tests $(COMPILED)/python tests/scripts/load_test.py $(ARGS)

# Every kind of install, on each Python in ARGS. It compiles many times, so CI leaves it out.
install-test: .venv-plain/installed
	PYTHONPATH=tests $(PLAIN)/python tests/scripts/installs.py $(ARGS)

clean:
	rm -rf .venv .venv-plain .venv-llvm24 build dist *.egg-info

%/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < ($(subst .,$(COMMA),$(PYTHON_VERSION))))' || { \
	  echo "oneshot needs Python $(PYTHON_VERSION) or later, but $(PYTHON) is $$($(PYTHON) --version 2>&1)." \
	    "Install a newer one (https://www.python.org/downloads/), then run:" \
	    "make $(MAKECMDGOALS) PYTHON=/path/to/python$(PYTHON_VERSION)" >&2; exit 1; }
	$(PYTHON) -m venv $*
.PRECIOUS: %/bin/pip

.venv/installed: pyproject.toml setup.py $(SOURCE) | .venv/bin/pip
	@echo "Compiling oneshot. This takes a few minutes, once."
	rm -rf build/lib* build/bdist*
	$(COMPILED)/pip install --quiet '.[native]'
	$(COMPILED)/oneshot --version
	touch $@

.venv/test-tools: pyproject.toml | .venv/installed
	$(COMPILED)/pip install --quiet --group test
	touch $@

.venv-plain/installed: pyproject.toml | .venv-plain/bin/pip
	$(PLAIN)/pip install --quiet --editable '.[native]' --group test --group lint
	touch $@

# LLVM 24, which tests and benchmarks compare with, as IREE builds it.
.venv-llvm24/installed: | .venv-llvm24/bin/pip
	.venv-llvm24/bin/pip install --quiet --group llvm24
	mkdir -p .venv-llvm24/tools
	ln -sf ../bin/iree-opt .venv-llvm24/tools/
	touch $@
