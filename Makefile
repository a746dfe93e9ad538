PYTHON ?=
BIN := .venv/bin

.PHONY: install install-torch test test-slow lint demo check-install lock

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml scripts/install.sh
	PYTHON="$(PYTHON)" bash scripts/install.sh
	touch $@

install-torch: .venv/torch-installed

.venv/torch-installed: requirements-torch.lock .venv/installed
	$(BIN)/python -m pip install --quiet -c requirements.lock -r requirements-torch.lock
	touch $@

test: install-torch
	$(BIN)/pytest -m "not slow"

test-slow: install-torch
	$(BIN)/pytest -m slow

lint: install-torch
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: install
	$(BIN)/python -m app.demo

check-install: install
	scripts/check-install.sh wheel

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate -o requirements.lock
