PYTHON ?= python3
BIN := .venv/bin
DATA := $(or $(INTERLOCUS_DATA),data)
# Python compiles the modules that are imported, which are a small part of those that are installed.
INSTALL := pip install --quiet --no-compile
# Some containers set this, and every process would then compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs picture test test-slow calibrate lint wheel-check

demo: .venv/product
	$(BIN)/interlocus simulate --model pure --heritability 0.05 --snps 5000 --out demo/study --force
	$(BIN)/interlocus run demo/study/study.bed --out demo/results --force
	@$(BIN)/python -c "import json; print('\nThe planted pair was', ' x '.join(json.load(open('demo/study/truth.json'))['snps']))"
	@echo "Open demo/results/report.html"

# Two workers fill two cores, so further BLAS threads would only wait for each other.
test: .venv/tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

test-slow: .venv/tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

# Error rates and power, on thousands of studies. For a part: make calibrate OPTIONS="--only grid/f2 --verbose"
calibrate: .venv/product
	PYTHONPATH=benchmarks $(BIN)/python -m calibration --saved build/calibration $(OPTIONS)

# The manual as a site, in build/site. A broken link fails it.
docs: .venv/tools
	$(BIN)/zensical build --strict --clean

# The README's picture is the top of the first guide's report. It needs Chromium, and the mice of that guide.
picture: .venv/product
	$(BIN)/interlocus run $(DATA)/mice/mice.bed --pheno $(DATA)/mice/coat.pheno --pheno-name chocolate --out build/chocolate --force
	chromium --headless $(if $(filter 0,$(shell id -u)),--no-sandbox) --disable-background-networking --hide-scrollbars \
	  --window-size=1220,725 --screenshot=docs/report.png build/chocolate/report.html

lint: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel is built from the sdist, and runs the main job in a fresh environment outside the checkout.
# The builder is kept out of that environment, where it could hide a missing dependency. The study is too small to repay
# the time that optimising its kernels takes.
wheel-check: export NUMBA_OPT = 0
wheel-check:
	rm -rf dist
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && $(PYTHON) -m venv "$$folder/env" \
	  && "$$folder"/env/bin/$(INSTALL) --target "$$folder/builder" "build>=1.2" \
	  && PYTHONPATH="$$folder/builder" "$$folder/env/bin/python" -m build --outdir dist . >/dev/null \
	  && wheel=$$(realpath dist/*.whl) && cd "$$folder" && env/bin/$(INSTALL) "$$wheel" \
	  && env/bin/interlocus simulate --model pure --out study \
	  && env/bin/interlocus run study/study.bed --out results && test -s results/report.html

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/$(INSTALL) --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/$(INSTALL) --editable ".[test,lint,docs]"
	touch $@
