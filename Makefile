# Each target first sets up .venv from PYTHON, which must be 3.15 or later.
PYTHON ?= python3
VECTORS ?= encoder.npz
BIN := .venv/bin

.PHONY: study lab test figures encoder-figures ready-model expected

# Run every notebook on the demo corpus, into results/.
study: .venv/ready
	$(BIN)/ivlib study

# Open the notebooks in JupyterLab.
lab: .venv/ready
	$(BIN)/jupyter lab notebooks

# Lint, types and every test, the notebooks included.
test: .venv/ready-to-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# Remake figures/ from LibriSpeech, which is downloaded unless IVLIB_DATA names the folder that holds it.
figures: .venv/ready
	$(BIN)/ivlib study --corpus librispeech --out results/librispeech -p thorough True
	rm -f figures/*.png figures/*.pdf figures/*.csv
	cp results/librispeech/*.png results/librispeech/*.pdf results/librispeech/*.csv figures/

# Remake figures/encoder/ from the vectors that benchmarks/encoder.py writes.
encoder-figures: .venv/ready
	$(BIN)/ivlib study --corpus $(VECTORS) --out results/encoder -p test_everyone True 4 8 10
	mkdir -p figures/encoder
	cp results/encoder/*.png results/encoder/*.csv figures/encoder/

# Remake the model that ships in the package, from LibriSpeech.
ready-model: .venv/ready
	$(BIN)/python -m benchmarks.ready_model

# After a change that is meant to move the demo's results: renew the notebooks' outputs and tests/expected/.
expected: .venv/ready
	$(BIN)/python tests/renew_expected.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "ivlib needs Python 3.15 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[all]'
	touch $@

.venv/ready-to-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[test]'
	touch $@ .venv/ready
