# Every target sets up what it needs in .venv. The machine needs Python 3.11+ and a C++20 compiler.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
NATIVE := $(wildcard native/*.cpp native/*.hpp native/*/*.cpp native/*/*.hpp)
STUB := src/widemargin/_native/bindings.pyi
# ON makes compiler warnings errors.
WERROR ?= OFF
# The editable install and the wheel share one build, so the core is compiled once.
BUILD := -Cbuild-dir=build/native -Ccmake.define.WIDEMARGIN_WERROR=$(WERROR)
# pip compiles nothing, so each module must be cached on first use, or every process compiles it anew.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test ecosystem gpu docs lint format package-check sanitize sanitize-threads test-arm \
  clean

demo: .venv/installed
	@mkdir -p build
	$(BIN)/widemargin fit examples/penguins.csv --target species -o build/penguins.wm
	$(BIN)/widemargin predict build/penguins.wm examples/penguins.csv -o build/predictions.csv
	@head -n 4 build/predictions.csv

# There is a process for each core already, and idle BLAS threads would spin.
test: .venv/installed .venv/extras .venv/group-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal

# Against the other libraries that take our models. It needs a C compiler, and a skip fails it.
ecosystem: .venv/installed .venv/extras .venv/group-test .venv/group-ecosystem
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -rfEs tests/ecosystem tests/manual/test_pages.py \
		-k "ecosystem or other-libraries.md or deploying.md"

# For a machine with a CUDA GPU. BENCHMARK takes further options, such as --download.
DATA ?= build/data
gpu: .venv/installed .venv/extras .venv/group-test
	bash .ci/gpu --data $(DATA) $(BENCHMARK)

# From scratch, since an incremental build would keep removed pages and miss links that broke.
docs: .venv/installed .venv/group-docs
	rm -rf build/docs docs/generated docs/gallery
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs
	@echo "The manual is at build/docs/index.html"

lint: .venv/installed .venv/extras .venv/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/stub.py | diff -u $(STUB) -
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: .venv/installed .venv/group-lint
	$(BIN)/python .ci/stub.py >.venv/stub.pyi && mv .venv/stub.pyi $(STUB)
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(NATIVE)

package-check: .venv/installed
	bash .ci/check-package $(BUILD)

sanitize: .venv/created
	bash .ci/sanitize memory

sanitize-threads: .venv/created
	bash .ci/sanitize threads

test-arm: .venv/group-build
	bash .ci/arm

clean:
	rm -rf .venv build dist docs/generated docs/gallery

# Dependency groups need a recent pip.
.venv/created:
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1'
	@touch $@

.PRECIOUS: .venv/group-%
.venv/group-%: pyproject.toml .venv/created
	$(PIP) --group $*
	@touch $@

.venv/extras: pyproject.toml .ci/constraints.txt .venv/created
	$(BIN)/python .ci/requirements.py extras >$@.txt
	$(PIP) --requirement $@.txt --constraint .ci/constraints.txt
	@touch $@

# Editable, so changes to Python take effect at once, and changes to C++ rebuild only what they must.
.venv/installed: CMakeLists.txt $(NATIVE) .venv/group-build
	@echo "Compiling the native core, which takes a few minutes the first time"
	$(PIP) --no-build-isolation --editable . $(BUILD)
	@touch $@
