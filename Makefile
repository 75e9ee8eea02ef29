PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench validity docs messages

demo: .venv/installed
	$(BIN)/hardship demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks

validity: .venv/installed-dev
	$(BIN)/python -m benchmarks.validity

docs: .venv/installed
	$(BIN)/python -X utf8 -m hardship.cli.reference > docs/options.md
	$(BIN)/python -X utf8 -m hardship.cli.api_reference > docs/api.md
	$(BIN)/python -m hardship.cli.stub

messages: .venv/installed
	$(BIN)/python -m hardship.language.extraction

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@ .venv/installed
