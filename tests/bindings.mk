# The tests and type checks of the Python and Node libraries. Included by tests/tests.mk.
#
#   make test-python PYTEST_FLAGS='-k cancel'
#   make test-node

PYTEST_VERSION := 8.4.2
XDIST_VERSION := 3.8.0
HATCHLING_VERSION := 1.27.0
PYTEST_VENV := $(BUILD)/venv-pytest-$(PYTEST_VERSION)-$(XDIST_VERSION)
NODE_TYPES := $(abspath $(TOOLS))/node-types
OLDEST_NODE := $(abspath $(TOOLS))/node-18
WITH_FIXTURES = PATH="$(abspath $(TESTS))/bin:$$PATH" PYTHONDONTWRITEBYTECODE=1
BINDING_PROGRAMS := $(addprefix $(TESTS)/bin/,custody fake-helper box-helper test-image)

.PHONY: test-bindings test-python test-node lint-node

test-bindings:
	@$(MAKE) --no-print-directory test-python
	@$(MAKE) --no-print-directory test-node

# hatchling is here for mypy, which checks the wheel's build hook.
$(PYTEST_VENV)/bin/pytest: | $(filter setup,$(MAKECMDGOALS))
	$(PYTHON) -m venv $(PYTEST_VENV)
	$(@D)/pip install --quiet --disable-pip-version-check \
		pytest==$(PYTEST_VERSION) pytest-xdist==$(XDIST_VERSION) hatchling==$(HATCHLING_VERSION)

# What is tested is the wheel, with its own executable and its entry point.
$(PYTEST_VENV)/has-wheel: $(BUILD)/obj/wheel-built $(PYTEST_VENV)/bin/pytest
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps --force-reinstall \
		$(BUILD)/dist/custody-*.whl
	@touch $@

test-python: $(PYTEST_VENV)/has-wheel $(BINDING_PROGRAMS)
	$(WITH_FIXTURES) $(PYTEST_VENV)/bin/pytest --quiet tests/python $(PYTEST_FLAGS)

test-node: $(BINDING_PROGRAMS) | $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/node.sh oldest $(OLDEST_NODE)
	@for node in node $$(ls $(OLDEST_NODE)/bin/node 2>/dev/null); do echo "Node $$($$node -v)"; \
		$(WITH_FIXTURES) $$node --test --test-reporter=spec tests/node/*.test.mjs || exit; \
	done

lint-types: $(PYTEST_VENV)/bin/pytest lint-node

lint-node: | $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/node.sh types $(NODE_TYPES)
	node $(NODE_TYPES)/node_modules/typescript/lib/tsc.js --noEmit --strict --allowJs --checkJs \
		--target es2022 --module es2022 --moduleResolution node --lib es2022 \
		--typeRoots $(NODE_TYPES)/node_modules/@types --types node --skipLibCheck tests/node/types.ts
