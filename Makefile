PYTHON ?= python3
BIN := .venv/bin
SIMULATORS := atari,brax,gymnax,minigrid,robosuite
# Each worker takes neighbouring tests, which mostly share their compiled programs.
PARALLEL := -n 2 --dist worksteal

# uv is much faster. It reads none of pip's settings, so pip takes over where uv gets nowhere.
install = $(BIN)/uv pip install --quiet --python $(1)/bin/python $(2) $(3) \
	|| $(BIN)/pip --python $(1)/bin/python install --quiet $(2)

# Python compiles what is imported, once, instead of the installer compiling everything.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-extras test-all lint docs benchmarks

demo: .venv/.installed
	$(BIN)/rltune tune --env CartPole-v1 --budget 30s

test: .venv/.dev-installed
	$(BIN)/pytest $(PARALLEL) -m "not slow and not extras"

test-slow: .venv/.dev-installed
	$(BIN)/pytest $(PARALLEL) -m "slow and not extras" --durations 20

test-extras: .venv-extras/.installed
	.venv-extras/bin/pytest tests/envs/test_extras.py tests/envs/test_library_vectors.py

test-all: test test-slow test-extras

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site with a search box, at http://127.0.0.1:8000. `mkdocs build` writes it to site/.
docs: .venv/.dev-installed
	$(BIN)/mkdocs serve

# The README's figures. MANIFEST=FILE adds AgileRL's MF-PBT tutorial.
benchmarks: .venv/.dev-installed
	cd benchmarks && PATH="$(CURDIR)/$(BIN):$$PATH" sh -ex -c '\
		python reference_work.py --rounds 5; \
		python replay_speed.py --rounds 3; \
		python time_to_solve.py CartPole-v1; \
		python time_to_solve.py LunarLander-v3; \
		python time_goal.py; \
		$(if $(MANIFEST),python population.py speed $(abspath $(MANIFEST)))'

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("rltune needs Python 3.11 or newer: try `make PYTHON=python3.12`")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.installed: pyproject.toml | $(BIN)/uv
	$(call install,.venv,--editable .,--compile-bytecode)
	@touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/uv
	$(call install,.venv,--editable ".[dev]")
	@touch $@ .venv/.installed

# Apart, so that the simulators' pins do not decide what everything else is tested with.
.venv-extras/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/python -m venv --clear --without-pip .venv-extras
	$(call install,.venv-extras,--editable ".[$(SIMULATORS)]" envpool hypothesis pytest)
	@# Its vector environments need none of the gigabytes of PyTorch that it depends on.
	$(call install,.venv-extras,--no-deps stable-baselines3)
	@touch $@
