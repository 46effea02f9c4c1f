PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/product
	$(BIN)/interlocus simulate --model pure --heritability 0.05 --snps 5000 --out demo/study --force
	$(BIN)/interlocus run demo/study/study.bed --out demo/results --force
	@$(BIN)/python -c "import json; print('\nThe planted pair was', ' x '.join(json.load(open('demo/study/truth.json'))['snps']))"

test: .venv/tools
	$(BIN)/pytest

lint: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch $@
