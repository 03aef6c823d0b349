# Each target sets up what it needs in .venv. The driver's extra is added where there is one.
PYTHON ?= python3
BIN := .venv/bin
CUDA = $(shell $(PYTHON) -c "from ctypes import *; CDLL('libcuda.so.1').cuDriverGetVersion(byref(v := c_int())); print(',cuda' if v.value >= 13000 else ',cuda12')" 2>/dev/null)
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4
STUBBED = $(subst /,.,$(patsubst src/%.pyi,%,$(shell find src -name '*.pyi')))
NATIVE = $(shell git ls-files --cached --others --exclude-standard \
	'*.c' '*.cpp' '*.h' '*.hpp' 'src/*.hip' src/anyhip/compiler/include)
# Something of every layer, in under a minute.
QUICK := api runtime graph memory/test_pool.py memory/test_copies.py backend/test_launches.py \
	backend/test_queues.py compiler/test_threads.py compiler/test_values.py capi/test_table.py \
	check/test_python.py cli/test_run.py ipc/test_arrays.py language/test_warps.py

.PHONY: demo test quick lint format build clean

demo: build
	$(BIN)/anyhip run examples/heat.py

test: build
	$(PYTEST)

quick: build
	$(PYTEST) $(addprefix tests/,$(QUICK))

lint: build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@$(BIN)/clang-format --dry-run --Werror $(wildcard $(NATIVE))
	$(BIN)/mypy
	@$(BIN)/stubtest --mypy-config-file pyproject.toml --ignore-disjoint-bases \
		--ignore-missing-stub --allowlist tools/stub_allowlist.txt $(STUBBED)
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(wildcard $(NATIVE))

# setup.py finds what is stale.
build: .venv/installed
	$(BIN)/python setup.py --quiet build_ext --inplace

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip "setuptools>=77" "Cython>=3.3.2"
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[test,lint$(CUDA)]"
	touch $@

clean:
	git clean -dfX
