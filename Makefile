# `make test VENV=` uses the Python that is active, as it is, instead of making .venv.
VENV ?= .venv
BIN := $(if $(VENV),$(VENV)/bin/)
READY := $(if $(VENV),$(VENV)/.installed)

.PHONY: install demo test test-quick lint test-gpu test-text test-floors api notebooks bench results

install: $(READY)

$(VENV)/.installed: pyproject.toml constraints.txt
	python3 -m venv $(VENV)
	$(BIN)pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)python examples/scipy_graph.py data/scipy
	$(BIN)nodelight fit --data.edges data/scipy/edges.csv --data.nodes data/scipy/nodes.csv

test: $(READY)
	$(BIN)python -m pytest -q -n 2

test-quick: $(READY)
	$(BIN)python -m pytest -q -n 2 -m "not slow"

lint: $(READY)
	$(BIN)ruff check
	$(BIN)ruff format --check
	$(BIN)mypy
	$(BIN)lint-imports
	npx --yes @biomejs/biome@2.6.9 ci --colors=off

test-gpu: $(READY)
	$(BIN)python -c "import torch; assert torch.cuda.is_available(), 'torch sees no GPU'"
	NODELIGHT_TEST_ACCELERATOR=cuda $(BIN)python -m pytest -q -n 6 tests/methods/test_contract.py \
		tests/linalg/test_passes.py tests/data/test_batches.py tests/engine/test_ranks.py
	$(BIN)python -m benchmarks.devices --max_epochs 10
	$(BIN)python -m benchmarks.devices --max_epochs 10 --batch_size 4096 --methods DAEGC GAT

test-text: $(READY)
	$(BIN)pip install --quiet --constraint constraints.txt --editable ".[text]"
	NODELIGHT_TEST_TEXT_MODEL=1 $(BIN)python -m pytest -q tests/data/test_encoding.py

# The wheel, on the lowest versions that pyproject.toml allows. FLOORS is a pattern for the packages to lower,
# and TESTS chooses among the tests.
FLOORS ?= [a-z0-9-]+
TESTS ?=
test-floors:
	python3 -m venv --clear .venv-floors
	sed -nE 's/^    "($(FLOORS))(\[[a-z]+\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > .venv-floors/floors.txt
	grep -q '^torch==' .venv-floors/floors.txt || cat constraints.txt >> .venv-floors/floors.txt
	.venv-floors/bin/pip install --quiet --constraint .venv-floors/floors.txt ".[dev]"
	.venv-floors/bin/python -m pytest -q -n 2 $(TESTS)

api: $(READY)
	$(BIN)python docs/build_api.py

notebooks: $(READY)
	$(BIN)python docs/build_notebooks.py

bench: $(READY)
	$(BIN)python -m benchmarks.speed
	$(BIN)python -m benchmarks.commands
	$(BIN)python -m benchmarks.threads
	$(BIN)python -m benchmarks.large_files
	$(BIN)python -m benchmarks.feeding
	$(BIN)python -m benchmarks.ranks
	$(BIN)python -m benchmarks.store

results: $(READY)
	$(BIN)python -m benchmarks.results --run
