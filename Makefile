# Each target first sets up .venv from PYTHON, which must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: study lab test figures expected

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
	$(BIN)/pytest

# Remake figures/ from LibriSpeech, which is downloaded unless IVLIB_DATA names the folder that holds it.
figures: .venv/ready
	rm -rf results/librispeech
	$(BIN)/ivlib study --corpus librispeech --out results/librispeech
	rm -f figures/*.png figures/*.pdf figures/*.csv
	cp results/librispeech/*.png results/librispeech/*.pdf results/librispeech/*.csv figures/

# After a change that is meant to move the demo's results: renew the notebooks' outputs and tests/expected/.
expected: .venv/ready
	$(BIN)/python tests/renew_expected.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ivlib needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[all]'
	touch $@

.venv/ready-to-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[test]'
	touch $@ .venv/ready
