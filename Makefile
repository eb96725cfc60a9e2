# uv runs everything. A machine without it gets a private copy in .tools.
ifeq ($(shell uv --version >/dev/null 2>&1 && echo found),found)
UV := uv
else
UV := .tools/bin/uv
PRIVATE_UV := $(UV)
endif

.PHONY: demo test test-slow test-lowest lint docs notebooks wheel-check benchmarks

demo: $(PRIVATE_UV)
	$(UV) run --no-default-groups bayesgrass demo --overwrite

test: $(PRIVATE_UV)
	$(UV) run pytest -n 2

test-slow: $(PRIVATE_UV)
	$(UV) run pytest -n 2 -m slow

test-lowest: $(PRIVATE_UV)
	.ci/lowest $(UV)

lint: $(PRIVATE_UV)
	$(UV) run ruff check .
	$(UV) run ruff format --check .
	$(UV) run mypy bayesgrass

# Runs every example and notebook. Open docs/_build/html/index.html afterwards.
docs: $(PRIVATE_UV)
	rm -rf docs/_build docs/reference/generated
	$(UV) run --group docs sphinx-build --fail-on-warning --conf-dir docs . docs/_build/html

# Refreshes the outputs that the notebooks store.
notebooks: $(PRIVATE_UV)
	$(UV) run --group docs jupyter execute --inplace notebooks/*.ipynb

wheel-check: $(PRIVATE_UV)
	.ci/wheel-check $(UV)

benchmarks: $(PRIVATE_UV)
	$(UV) run python benchmarks/run.py

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/python -m pip install --quiet uv
