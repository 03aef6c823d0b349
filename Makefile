# Each target sets up what it needs in .venv. The cuda extra is added where there is a driver.
PYTHON ?= python3
BIN := .venv/bin
CUDA := $(shell $(PYTHON) -c "import ctypes; ctypes.CDLL('libcuda.so.1'); print(',cuda')" 2>/dev/null)
SOURCES := $(shell find src -name '*.py' -o -name '*.pyx' -o -name '*.pxd' -o -name '*.cpp' \
	-o -name '*.c' -o -name '*.h')

.PHONY: demo test lint build clean

demo: build
	$(BIN)/anyhip run examples/heat.py

test: build
	$(BIN)/python -m pytest -n auto --maxprocesses 4

lint: build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

build: .venv/built

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip "setuptools>=77" "Cython>=3.3.2"
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[test,lint$(CUDA)]"
	touch $@

# A compiled module shadows its .py, so edits need this.
.venv/built: .venv/installed $(SOURCES)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

clean:
	git clean -dfX
