PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test test-quick test-integrations lint space rehearse-space rehearse-installs

run: .venv/.installed
	$(BIN)/recount serve --open

test: .venv/.installed
	$(BIN)/pytest

test-quick: .venv/.installed
	$(BIN)/pytest -m "not slow and not browser"

# Inspect and lm-eval need older releases of two packages, so the extras get an environment that extends .venv.
test-integrations: .venv/integrations/.installed
	RECOUNT_REQUIRE_INTEGRATIONS=1 .venv/integrations/bin/python -m pytest tests/recount/integrations

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

space: .venv/.installed
	$(BIN)/python -m scripts.deploy_space $(SPACE) $(if $(HARDWARE),--hardware $(HARDWARE))

# Each builds a whole environment, so `make test` leaves them out.
rehearse-space rehearse-installs: rehearse-%: .venv/.installed
	$(BIN)/pytest --capture=no tests/deployment/smoke_test_$*.py

.venv/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

PRINT_SITE_PACKAGES := -c 'import sysconfig; print(sysconfig.get_path("purelib"))'

.venv/integrations/.installed: .venv/.installed
	$(BIN)/python -m venv --clear $(@D)
	$(BIN)/python $(PRINT_SITE_PACKAGES) > "$$($(@D)/bin/python $(PRINT_SITE_PACKAGES))/base.pth"
	$(@D)/bin/python -m pip install --no-compile --editable '.[inspect,lm-eval,trl]'
	touch $@
